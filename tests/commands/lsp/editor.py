"""An editor for the tests: pygls's own client, which talks to `gamelang lsp` over stdio."""

import asyncio
import sys

from lsprotocol import types
from pygls.lsp.client import LanguageClient

PATIENCE = 60  # seconds, after which a missing answer fails the test


class Editor:
    """Edits one file. Each method waits for the server's answer."""

    def __init__(self, path):
        self.uri = path.as_uri()
        self.file = types.TextDocumentIdentifier(self.uri)
        self.text = ""
        self.version = 0
        self.loop = asyncio.new_event_loop()
        self.published = asyncio.Queue()
        self.client = LanguageClient("tests", "1")
        self.client.feature(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)(lambda params: self.published.put_nowait(params))
        self.wait(self.client.start_io(sys.executable, "-m", "gamelang", "lsp"))
        self.ask("initialize", types.InitializeParams(types.ClientCapabilities()))
        self.client.initialized(types.InitializedParams())

    def wait(self, answer):
        return self.loop.run_until_complete(asyncio.wait_for(answer, PATIENCE))

    def ask(self, method, params):
        async def request():
            return await self.client.protocol.send_request_async(method, params)

        return self.wait(request())

    def quit(self):
        self.ask("shutdown", None)
        self.client.exit(None)
        self.wait(self.client.stop())
        self.loop.close()

    def type(self, text):
        """Replaces the file's text, without waiting for anything."""
        self.text = text
        self.version += 1
        if self.version == 1:
            item = types.TextDocumentItem(self.uri, "gamelang", self.version, text)
            self.client.text_document_did_open(types.DidOpenTextDocumentParams(item))
        else:
            file = types.VersionedTextDocumentIdentifier(self.version, self.uri)
            change = types.TextDocumentContentChangeWholeDocument(text)
            self.client.text_document_did_change(types.DidChangeTextDocumentParams(file, [change]))

    def diagnostics(self):
        """The next diagnostics that are published for the present text."""
        while (params := self.wait(self.published.get())).version != self.version:
            pass
        return list(params.diagnostics)

    def position(self, marked):
        """The place of the `|` in a piece of the text, in UTF-16 units."""
        index = self.text.index(marked.replace("|", "")) + marked.index("|")
        *earlier, line = self.text[:index].split("\n")
        return types.Position(len(earlier), len(line.encode("utf-16-le")) // 2)

    def hover(self, marked):
        answer = self.ask("textDocument/hover", types.HoverParams(self.file, self.position(marked)))
        return answer and answer.contents.value

    def definition(self, marked):
        return self.ask("textDocument/definition", types.DefinitionParams(self.file, self.position(marked)))

    def completions(self, marked):
        answer = self.ask("textDocument/completion", types.CompletionParams(self.file, self.position(marked)))
        return [item.label for item in answer.items]

    def colours(self):
        return list(self.ask("textDocument/semanticTokens/full", types.SemanticTokensParams(self.file)).data)

    def format(self):
        params = types.DocumentFormattingParams(self.file, types.FormattingOptions(4, True))
        return self.ask("textDocument/formatting", params)
