"""Random lives of a folder, against a small model of which picture owns which label."""

import random
from itertools import count

import pytest
from PIL import ExifTags, Image

from tests.helpers import photo

STEPS = 70


class World:
    """Does each thing to the disk and the library, and to the model beside them."""

    def __init__(self, library, root, seed):
        self.library, self.root, self.chance = library, root, random.Random(seed)
        self.numbers = count()
        self.disk = {}  # path -> picture
        self.labels = {}  # picture -> label
        self.originals = {}  # retouched picture -> the one that it was made from
        self.recipes = {}  # picture -> (seed, times brightened)
        self.deleted = {}  # picture -> (path, bytes)
        self.indexed = {}  # `disk` at the last index
        self.log = []
        for folder in "abc":
            (root / folder).mkdir(parents=True)
            (root / folder / "notes.txt").touch()
        for _ in range(4):
            self.add()
        library.index(root)
        self.index()

    def step(self):
        actions = [self.add, self.move, self.move_over, self.swap, self.renumber, self.retouch]
        actions += [self.edit_metadata, self.delete, self.restore, self.index, self.carry]
        actions += [self.forget_missing, self.forget, *[self.annotate] * 4]
        action = self.chance.choice(actions) if len(self.disk) > 2 else self.add
        self.log.append(action.__name__)
        action()

    def add(self):
        picture = next(self.numbers)
        self.recipes[picture] = picture, 0
        self.write(self.new_path(self.chance.choice([".jpg", ".png", ".bmp"])), picture)

    def move(self):
        path = self.any_path()
        same_name = self.root / self.chance.choice("abc") / path.name
        if self.chance.random() < 0.5 and not same_name.exists():
            self.rename(path, same_name)
        else:
            self.be_known(path)
            self.rename(path, self.new_path(path.suffix))

    def move_over(self):
        first, second = self.chance.sample(sorted(self.disk), 2)
        self.be_known(first, second)
        self.deleted[self.disk[second]] = second, second.read_bytes()
        self.rename(first, second)

    def swap(self):
        first, second = self.chance.sample(sorted(self.disk), 2)
        self.be_known(first, second)
        spare = self.root / "spare"
        for old, new in ((first, spare), (second, first), (spare, second)):
            self.rename(old, new)

    def renumber(self):
        paths = sorted(self.disk)
        self.be_known(*paths)
        for old, new in zip(paths, [self.new_path(".jpg"), *paths], strict=False):
            self.rename(old, new)

    def retouch(self):
        path = self.any_path()
        original, picture = self.disk[path], next(self.numbers)
        if self.indexed.get(path) != original:
            self.index()
        seed, brightened = self.recipes[original]
        self.recipes[picture], self.originals[picture] = (seed, brightened + 1), original
        self.write(path, picture, kind_of(path))

    def edit_metadata(self):
        path, exif = self.any_path(), Image.Exif()
        exif[ExifTags.Base.ImageDescription] = f"caption {next(self.numbers)}"
        self.write(path, self.disk[path], kind_of(path), exif=exif)

    def delete(self):
        self.be_known(path := self.any_path())
        self.deleted[self.disk.pop(path)] = path, path.read_bytes()
        path.unlink()

    def restore(self):
        if self.deleted:
            picture = self.chance.choice(sorted(self.deleted))
            path, data = self.deleted.pop(picture)
            # A photo that cbir has forgotten would look like a retouch at another photo's path.
            path = self.new_path(path.suffix) if path in self.indexed | self.disk else path
            path.write_bytes(data)
            self.disk[path] = picture

    def annotate(self):
        path, label = self.any_path(), f"label {next(self.numbers)}"
        self.library.annotations.set(label, path)
        self.labels[self.disk[path]] = label
        exported = self.library.annotations.export()
        assert [e.value for e in exported if e.path == path and not e.missing] == [label], self.log

    def index(self):
        self.library.index()
        self.check()

    def carry(self):
        self.library.carry()
        for picture in self.disk.values():
            ancestor = picture
            while ancestor not in self.labels and ancestor in self.originals:
                ancestor = self.originals[ancestor]
            if ancestor in self.labels:
                self.labels[picture] = self.labels[ancestor]
            self.originals.pop(picture, None)
        self.check()

    def forget_missing(self):
        forgotten = self.library.forget(missing=True, annotations=True)
        kept = {p: label for p, label in self.labels.items() if p in self.disk.values()}
        assert forgotten.annotations == len(self.labels) - len(kept), self.log
        self.labels, self.originals = kept, {}
        self.check()

    def forget(self):
        """Forgetting a path takes what was replaced there too, so choose one with no past."""
        self.be_known(path := self.any_path())
        past = self.library.forget(path, missing=True, dry_run=True)
        if not past.files and not self.recipes[self.disk[path]][1]:
            forgotten = self.library.forget(path, annotations=True)
            assert forgotten.annotations == (self.disk[path] in self.labels), self.log
            self.labels.pop(self.disk[path], None)
            self.index()

    def check(self):
        self.indexed = dict(self.disk)
        exported = self.library.annotations.export()
        on_disk = [(path, self.labels[p]) for path, p in self.disk.items() if p in self.labels]
        assert sorted((e.path, e.value) for e in exported if not e.missing) == sorted(on_disk), (
            self.log
        )
        gone = [
            label for picture, label in self.labels.items() if picture not in self.disk.values()
        ]
        assert sorted(e.value for e in exported if e.missing) == sorted(gone), self.log
        assert self.library.info().images == len(self.disk), self.log

    def be_known(self, *paths):
        """No program could tell a photo that it has never seen from a retouch of another."""
        if any(self.disk[path] not in self.indexed.values() for path in paths):
            self.index()

    def any_path(self):
        return self.chance.choice(sorted(self.disk))

    def new_path(self, suffix):
        return self.root / self.chance.choice("abc") / f"{next(self.numbers)}{suffix}"

    def rename(self, old, new):
        old.replace(new)
        self.disk[new] = self.disk.pop(old)

    def write(self, path, picture, kind=None, **metadata):
        seed, brightened = self.recipes[picture]
        if self.chance.random() < 0.5:  # some programs write in place, and others a new file
            path.unlink(missing_ok=True)
        photo(seed, (96, 72)).point(lambda level: level + 3 * brightened).save(
            path, kind, **metadata
        )
        self.disk[path] = picture


def kind_of(path):
    with Image.open(path) as image:
        return image.format


@pytest.mark.parametrize("seed", range(8))
def test_every_label_stays_with_its_picture(either, tmp_path, seed):
    world = World(either, tmp_path / "photos", seed)
    for _ in range(STEPS):
        world.step()
    world.carry()
    assert either.check() == []
