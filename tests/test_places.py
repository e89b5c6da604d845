import pytest

from cbir.util.places import in_other_library, in_trash, is_derivative


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("/t/Takeout/Google Photos/Trash/a.jpg", True),
        ("/t/Takeout/Google Photos/Bin/a.jpg", True),
        ("/t/Google Фото/Корзина/a.jpg", True),
        ("/t/RECENTLY DELETED/2020/a.jpg", True),
        ("/t/Deleted/a.jpg", True),
        ("/media/card/.Trash-1000/files/a.jpg", True),
        ("D:\\$RECYCLE.BIN\\S-1-5\\a.jpg", True),
        ("/t/DCIM/.trashed-1700000000-a.jpg", True),
        ("/t/trash.jpg", False),
        ("/t/Trash the dress/a.jpg", False),
        ("/t/bin/a.jpg", True),
        ("/usr/bin/a.jpg", False),
    ],
)
def test_trash_is_known_by_a_whole_folder_name(path, expected):
    assert in_trash(path.encode()) == expected


@pytest.mark.parametrize(
    "path",
    [
        b"/p/Photos Library.photoslibrary/originals/A/A1.heic",
        b"/p/Old.photolibrary/Masters/2012/Previews/a.jpg",
        b"/p/iPhoto Library/Originals/2008/Thumbnails/a.jpg",
        b"/p/Old.migratedphotolibrary/Masters/a.jpg",
        b"/p/Work.APLIBRARY/Masters/a.jpg",
        b"/p/Lightroom Library.lrlibrary/0a1b/originals/2020/a.jpg",
        b"/p/Weddings.cocatalog/Originals/a.jpg",
        b"/p/Films.imovielibrary/Trip/Original Media/a.jpg",
        b"/p/Photo Booth Library/Pictures/\xff.jpg",
    ],
)
def test_originals_in_a_library_belong_to_it_and_are_no_derivatives(path):
    assert (in_other_library(path), is_derivative(path)) == (True, False)


@pytest.mark.parametrize(
    "folder",
    [
        b"/p/Catalog Smart Previews.lrdata",
        b"/p/Photos Library.photoslibrary/resources",
        b"/p/Photos Library.photoslibrary/private",
        b"/p/Photos Library.photoslibrary/scopes/syndication/resources",
        b"/p/iPhoto Library/Data.noindex",
        b"/p/Old.photolibrary/Thumbnails",
        b"/p/Work.aplibrary/Previews",
        b"/p/Weddings.cocatalog/Cache",
        b"/p/Shoot/Capture/CaptureOne/Cache",
        b"/home/u/.cache/darktable",
        b"/volume1/photo/@eaDir",
    ],
)
def test_a_folder_of_previews_is_a_derivative_with_all_that_it_holds(folder):
    assert is_derivative(folder)
    assert is_derivative(folder + b"/A/a.jpg")


@pytest.mark.parametrize(
    "name", [b"Previews", b"Thumbnails", b"Cache", b"resources", b"Private", b"Photo Library"]
)
def test_a_folder_that_a_user_named_is_the_users(name):
    assert not is_derivative(b"/p/" + name)
    assert not in_other_library(b"/p/" + name + b"/a.jpg")
