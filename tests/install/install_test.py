"""`cmake --install` of this build."""
import unittest
from pathlib import Path

import support


class FromTheBuild(support.Installation):
    def install(self) -> Path:
        return self.install_build(self.top / "first")


if __name__ == "__main__":
    unittest.main()
