"""What a memory's folder holds."""


def blobs(folder):
    return [path for path in (folder / "blobs").rglob("*") if path.is_file()]


def files_holding(folder, text):
    return [path.name for path in folder.rglob("*") if path.is_file() and text.encode() in path.read_bytes()]
