"""Readers of cell tables and label images. Each loads only when a file is its own."""

from scopescore.data import Input
from scopescore.plugin.hooks import hookimpl
from scopescore.readers.cells.files import challenge_folder, is_image
from scopescore.readers.cells.tables import is_trackmate_xml, table_formats
from scopescore.readers.location import Location
from scopescore.readers.settings import ReaderSettings


@hookimpl
def scopescore_read(location: Location, settings: ReaderSettings) -> Input | None:
    by_position = isinstance(settings.columns, list) and "previous" in settings.columns
    if settings.columns is not None and not by_position:
        return None
    # Of the binary containers, only an .npy file without named fields can hold labels.
    if location.container and (location.container != "npy" or b"'descr': [" in location.head[:32]):
        return None
    if not location.is_file and (role := challenge_folder(location)):
        from scopescore.readers.cells.challenge import read_folder

        return read_folder(location, role, settings)
    if is_trackmate_xml(location.head):
        from scopescore.readers.cells.trackmate_xml import read_xml

        return read_xml(location, settings)
    images = [path for path in location.files if is_image(path)]
    others = sorted(set(location.files).difference(images))
    tables = {"yit": others} if by_position else table_formats(location, others)
    points = None
    if tables.get("yit") and not (images and set(location.takes()) == {"masks"}):
        from scopescore.readers.cells.yit import read_tables

        points = read_tables(location, tables["yit"], settings)
    if points is None and images:
        from scopescore.readers.cells.labels import read_labels

        return read_labels(location, images, settings)
    if points is None and "trackmate" in tables:
        from scopescore.readers.cells.trackmate import read_exports

        points = read_exports(location, tables["trackmate"], settings)
    if points is None and "cellprofiler" in tables:
        from scopescore.readers.cells.cellprofiler import read_objects

        points = read_objects(location, tables["cellprofiler"], settings)
    return points
