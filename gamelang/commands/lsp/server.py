"""The language server: keeps the open files, and hands each of the editor's requests to the module that answers it."""

import asyncio
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

from lsprotocol import types
from pygls.lsp.server import LanguageServer
from pygls.uris import to_fs_path

from gamelang.commands.lsp.checker import Checker
from gamelang.commands.lsp.colours import TOKEN_TYPES, semantic_tokens
from gamelang.commands.lsp.completion import completions
from gamelang.commands.lsp.document import Document
from gamelang.commands.lsp.hover import hover_text
from gamelang.commands.lsp.report import Report
from gamelang.commands.lsp.symbols import imported_file, resolve
from gamelang.language.formatting.formatter import format_source
from gamelang.language.syntax.parser import parse_spec
from gamelang.support import pipes
from gamelang.support.errors import GamelangError, Source

_SEVERITIES = {
    "error": types.DiagnosticSeverity.Error,
    "warning": types.DiagnosticSeverity.Warning,
    "note": types.DiagnosticSeverity.Information,
}
_WAIT_FOR_TYPES = 0.07  # seconds; after that, hover shows the declaration alone
_WAIT_FOR_THE_REST = 0.5  # seconds; after that, old errors are cleared though the check goes on


class OpenFile:
    """One version of an open file, and what is known about it.

    Attributes:
        document: Its text.
        version: The editor's number for this version.
        report: The latest report on it, if any.
        has_report: Set once there is one.
        shown: The diagnostics that the editor has been sent for it, if any.
    """

    def __init__(self, document: Document, version: int | None) -> None:
        self.document = document
        self.version = version
        self.report: Report | None = None
        self.has_report = asyncio.Event()
        self.shown: list[types.Diagnostic] | None = None


class Server(LanguageServer):
    """A server for .game files."""

    def __init__(self) -> None:
        # Whole texts are sent, since pygls misplaces an edit that follows a form feed or U+2028.
        super().__init__("gamelang", version("gamelang"), text_document_sync_kind=types.TextDocumentSyncKind.Full)
        self.files: dict[str, OpenFile] = {}
        self.checker = Checker(self._receive)
        self.checking: asyncio.Task[None] | None = None

    def refresh(self, uri: str) -> None:
        """Takes the editor's newest text of a file, and has it checked."""
        held = self.workspace.get_text_document(uri)
        path = Path(to_fs_path(uri) or "untitled.game")
        self.files[uri] = OpenFile(Document(uri, path, held.source, self.workspace.position_codec), held.version)
        self.checker.request(self.files[uri].document)

    def _receive(self, document: Document, report: Report) -> None:
        file = self.files.get(document.uri)
        if file is None or file.document is not document:
            return
        file.report = report
        file.has_report.set()
        if report.complete:
            self._publish(file)
        else:  # publishing at once would make the errors in programs flicker
            asyncio.get_running_loop().call_later(_WAIT_FOR_THE_REST, self._publish, file)

    def _publish(self, file: OpenFile) -> None:
        document = file.document
        if self.files.get(document.uri) is not file or file.report is None:
            return
        diagnostics = [
            types.Diagnostic(document.range(start, end), message, _SEVERITIES[severity], source="gamelang")
            for start, end, severity, message in file.report.problems
        ]
        if diagnostics != file.shown:
            file.shown = diagnostics
            self.text_document_publish_diagnostics(
                types.PublishDiagnosticsParams(document.uri, diagnostics, file.version)
            )

    def word_at(self, params: types.HoverParams | types.DefinitionParams) -> tuple[int, str]:
        """Returns the index and the text of the name at a position. The text is "" if there is none."""
        document = self.files[params.text_document.uri].document
        index = document.index(params.position)
        return document.word_at(index) if document.is_code(index) else (index, "")


server = Server()


@server.feature(types.INITIALIZED)
def _start(params: types.InitializedParams) -> None:
    server.checking = asyncio.get_running_loop().create_task(server.checker.run())


@server.feature(types.TEXT_DOCUMENT_DID_OPEN)
def _opened(params: types.DidOpenTextDocumentParams) -> None:
    server.refresh(params.text_document.uri)


@server.feature(types.TEXT_DOCUMENT_DID_CHANGE)
def _changed(params: types.DidChangeTextDocumentParams) -> None:
    server.refresh(params.text_document.uri)


@server.feature(types.TEXT_DOCUMENT_DID_SAVE)
def _saved(params: types.DidSaveTextDocumentParams) -> None:
    """Checks again the other files that may import this one."""
    for uri, file in list(server.files.items()):
        if uri != params.text_document.uri and "import" in file.document.text:
            server.refresh(uri)


@server.feature(types.TEXT_DOCUMENT_DID_CLOSE)
def _closed(params: types.DidCloseTextDocumentParams) -> None:
    server.files.pop(params.text_document.uri, None)
    server.text_document_publish_diagnostics(types.PublishDiagnosticsParams(params.text_document.uri, []))


@server.feature(types.TEXT_DOCUMENT_HOVER)
async def _hover(params: types.HoverParams) -> types.Hover | None:
    file = server.files.get(params.text_document.uri)
    if file is None:
        return None
    start, word = server.word_at(params)
    if not word:
        return None
    if file.report is None:
        with suppress(TimeoutError):
            await asyncio.wait_for(file.has_report.wait(), _WAIT_FOR_TYPES)
    text = hover_text(file.document, start, word, file.report.types if file.report else {})
    if not text:
        return None
    return types.Hover(
        types.MarkupContent(types.MarkupKind.Markdown, text), file.document.range(start, start + len(word))
    )


@server.feature(types.TEXT_DOCUMENT_DEFINITION)
def _definition(params: types.DefinitionParams) -> types.Location | None:
    file = server.files.get(params.text_document.uri)
    if file is None:
        return None
    start, word = server.word_at(params)
    path = imported_file(file.document, start)
    if path:
        return types.Location(path.as_uri(), file.document.range(0, 0))
    symbol = resolve(file.document, start, word) if word else None
    if symbol is None:
        return None
    return types.Location(symbol.document.uri, symbol.document.range(symbol.start, symbol.start + len(word)))


@server.feature(types.TEXT_DOCUMENT_COMPLETION)
def _completion(params: types.CompletionParams) -> types.CompletionList | None:
    file = server.files.get(params.text_document.uri)
    return completions(file.document, file.document.index(params.position)) if file else None


@server.feature(types.TEXT_DOCUMENT_FORMATTING)
async def _formatting(params: types.DocumentFormattingParams) -> list[types.TextEdit] | None:
    file = server.files.get(params.text_document.uri)
    if file is None:
        return None
    document = file.document
    try:
        text = await asyncio.to_thread(format_source, Source(str(document.path), document.text))
    except GamelangError:  # the syntax errors are among the diagnostics
        return None
    text = text.replace("\n", document.line_ending)
    return [types.TextEdit(document.range(0, len(document.text)), text)] if document.differs_from(text) else []


@server.feature(types.TEXT_DOCUMENT_SEMANTIC_TOKENS_FULL, types.SemanticTokensLegend(TOKEN_TYPES, []))
async def _colours(params: types.SemanticTokensParams) -> types.SemanticTokens | None:
    file = server.files.get(params.text_document.uri)
    return types.SemanticTokens(await asyncio.to_thread(semantic_tokens, file.document)) if file else None


def serve() -> None:
    """Serves over standard input and output, until the editor says to exit or closes them."""
    parse_spec(Source("", ""))  # loads the parser, so that the first request need not wait for it
    server.start_io(*pipes.take_standard_streams())
