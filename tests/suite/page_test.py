"""The page in a real browser: Chromium's own tree of it."""
import os
import subprocess
import unittest
from html.parser import HTMLParser

from support import SuiteCase, shell_test

MARKUP = '</td></svg></pre><script>document.title="owned"</script><img src=x>"&amp;'


class Tree(HTMLParser):
    def __init__(self, text: str) -> None:
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(text)

    def handle_starttag(self, tag: str, attributes: list[tuple[str, str | None]]) -> None:
        self.tags.append((tag, dict(attributes).get("class", "")))

    def handle_data(self, text: str) -> None:
        self.texts.append(text.strip())


class Page(SuiteCase):
    def test_matrix_plot_and_text(self) -> None:
        self.write_suite(shell_test(MARKUP, f"echo '{MARKUP}'; exit $NEKRS_GPU_MPI"),
                         shell_test("fine", "true"))
        self.run_suite("--build-name", MARKUP, status=1)
        flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
                 "--disable-background-networking", "--disable-component-update",
                 f"--user-data-dir={self.top}/profile", *(["--no-sandbox"] if os.geteuid() == 0 else [])]
        tree = Tree(subprocess.check_output(
            ["chromium", *flags, "--dump-dom", (self.output / "index.html").as_uri()], text=True,
            timeout=200))

        self.assertFalse({"script", "img", "link", "iframe"} & {tag for tag, _ in tree.tags})
        self.assertIn(f"mpimedic test: {MARKUP}", tree.texts)
        self.assertEqual(tree.texts.count(MARKUP), 2)  # its row, and its output
        self.assertEqual([kind for tag, kind in tree.tags if tag == "tr" and kind], ["differs", "fine"])
        marks = sorted(kind for tag, kind in tree.tags if tag == "path" and kind.startswith("mark"))
        self.assertEqual(marks, 3 * ["mark host"] + 2 * ["mark native"] + ["mark native hollow"])


if __name__ == "__main__":
    unittest.main()
