from heptare.node.system.relocation import moved


def test_a_string_in_a_binary_grows_and_shrinks_within_its_padding():
    content = b"\x7fELF-L/old/lib:/old/bin" + bytes(40) + b"next\0"
    longer = moved(content, b"/old", b"/a/longer/one", binary=True)
    assert longer.startswith(b"\x7fELF-L/a/longer/one/lib:/a/longer/one/bin\0")
    assert (len(longer), longer.index(b"next")) == (len(content), content.index(b"next"))
    assert moved(longer, b"/a/longer/one", b"/old", binary=True) == content


def test_an_interrupted_move_can_be_repeated():
    once = moved(b"#!/old/bin/python", b"/old", b"/mnt/old", binary=False)
    assert once == moved(once, b"/old", b"/mnt/old", binary=False) == b"#!/mnt/old/bin/python"
