"""Open a Parquet file or folder as a dataset, with one schema for all of its files."""

from pathlib import Path
from typing import Any

import pyarrow as pa

from shortlist.display.summary import in_words
from shortlist.files.source import Source

PARQUET = (".parquet", ".pq")


def open_parquet(path: Path) -> Source:
    import pyarrow.dataset as ds

    # With a schema given, pyarrow lists the files and does not yet try to reconcile them.
    files = ds.dataset(path, pa.schema([]), "parquet").get_fragments()
    schemas = {file.path: _schema(file) for file in files}
    if not schemas:
        raise ValueError(f"The folder {str(path)!r} holds no Parquet files.")
    schema = _unified(schemas)
    keys = _partition_keys(path, list(schemas), schema)
    notes = []
    for name, own in schemas.items():
        if absent := sorted({*schema.names} - {*own.names, *keys.names}):
            notes = [f"Read {in_words(absent, 6)} as missing in {name} and any file like it."]
            break
    schema = pa.schema([*schema, *(key for key in keys if key.name not in schema.names)])
    partitioning = ds.partitioning(keys, flavor="hive") if keys else None
    return Source(ds.dataset(path, schema, "parquet", partitioning=partitioning), notes)


def decimals_as_floats(data: Any) -> Any:
    """Models work in floats, and decimals would otherwise become Python objects."""
    if not any(map(pa.types.is_decimal, data.schema.types)):
        return data
    schema = pa.schema(
        f.with_type(pa.float64()) if pa.types.is_decimal(f.type) else f for f in data.schema
    )
    return type(data)(list(data.get_fragments()), schema, data.format, data.filesystem)


def _schema(file: Any) -> Any:
    try:
        fields = file.physical_schema
    except (pa.ArrowException, OSError) as error:
        raise ValueError(
            f"{file.path} cannot be read as Parquet: {error} Repair it or move it away."
        ) from error
    # Most of pyarrow's functions do not take string views.
    return pa.schema(
        (f.with_type(pa.large_string()) if f.type == pa.string_view() else f).with_nullable(True)
        for f in fields
    )


def _unified(schemas: dict[str, Any]) -> Any:
    schema, *_ = schemas.values()
    for name, own in schemas.items():
        if own.equals(schema):
            continue
        try:
            pair = [_decoded(schema, own), _decoded(own, schema)]
            schema = pa.unify_schemas(pair, promote_options="permissive")
        except pa.ArrowException as error:
            raise ValueError(
                f"{name} does not fit the files before it ({error}). Give each column one type."
            ) from error
    return schema


def _decoded(schema: Any, other: Any) -> Any:
    """Categories as their plain values, where the other schema has another type for them."""
    theirs = dict(zip(other.names, other.types, strict=True))
    return pa.schema(
        f.with_type(f.type.value_type)
        if pa.types.is_dictionary(f.type) and theirs.get(f.name, f.type) != f.type
        else f
        for f in schema
    )


def _partition_keys(path: Path, files: list[str], stored: Any) -> Any:
    """Columns that the folders' names hold. One that the files also hold is read from them."""
    import pyarrow.dataset as ds
    from pyarrow.fs import LocalFileSystem

    if not path.is_dir():
        return pa.schema([])
    options = ds.FileSystemFactoryOptions(str(path), ds.HivePartitioning.discover())
    factory = ds.FileSystemDatasetFactory(LocalFileSystem(), files, ds.ParquetFileFormat(), options)
    return pa.schema(key for key in factory.inspect(fragments=0) if key.name not in stored.names)
