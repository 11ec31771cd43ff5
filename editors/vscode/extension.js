// Starts `gamelang lsp` for .game files.
const vscode = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

let client;

function start() {
  const command = vscode.workspace.getConfiguration("gamelang").get("path");
  client = new LanguageClient("gamelang", { command, args: ["lsp"] }, { documentSelector: [{ language: "gamelang" }] });
  return client.start().catch(() => {
    vscode.window.showErrorMessage(
      `Could not run \`${command} lsp\`. Install gamelang with the extra \`editor\`, or set gamelang.path.`,
    );
  });
}

exports.activate = (context) => {
  // A folder's own settings may name the program, so it is run only once the user trusts the folder.
  if (vscode.workspace.isTrusted) {
    return start();
  }
  context.subscriptions.push(vscode.workspace.onDidGrantWorkspaceTrust(start));
};

exports.deactivate = () => (client?.isRunning() ? client.stop() : undefined);
