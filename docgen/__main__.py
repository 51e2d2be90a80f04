"""Writes the generated files, and removes any page that is no longer among them."""

from docgen.outputs import REFERENCE, generated

files = generated()
REFERENCE.mkdir(exist_ok=True)
for path in set(REFERENCE.glob("*.md")) - set(files):
    path.unlink()
for path, text in files.items():
    path.write_text(text, encoding="utf-8", newline="\n")
print(f"Wrote {len(files)} files.")
