"""Arrow's tables and types as plain pandas, with nothing lost on the way."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc


def frame_of(table: pa.Table, *, keep_whole: bool = False) -> pd.DataFrame:
    """A named index is a column. Whole numbers beside a null stay whole if large, or if asked."""
    frame: pd.DataFrame = _in_classic_types(table).to_pandas(date_as_object=False)
    for name, cells in zip(table.column_names, table.columns, strict=True):
        if name in frame and _has_nulls_and_reaches(cells, 0 if keep_whole else 2**53):
            is_unsigned = pa.types.is_unsigned_integer(cells.type)
            dtype = pd.UInt64Dtype() if is_unsigned else pd.Int64Dtype()
            frame[name] = cells.to_pandas(types_mapper={cells.type: dtype}.get).array
    is_named = any(name is not None and name not in frame for name in frame.index.names)
    return frame.reset_index(drop=not is_named)


def without_arrow_types(frame: pd.DataFrame) -> pd.DataFrame:
    """pandas does little with a `date32` or a `string_view`."""
    positions = [at for at, dtype in enumerate(frame.dtypes) if isinstance(dtype, pd.ArrowDtype)]
    frame = frame.copy(deep=False) if positions else frame
    for at in positions:
        frame.isetitem(
            at, frame_of(pa.table({"cells": pa.array(frame.iloc[:, at].array)}))["cells"].array
        )
    return frame


def _in_classic_types(table: pa.Table) -> pa.Table:
    def classic(kind: pa.DataType) -> pa.DataType:
        if pa.types.is_dictionary(kind):
            return pa.dictionary(pa.int32(), classic(kind.value_type), kind.ordered)
        return pa.large_string() if pa.types.is_string_view(kind) else kind

    fields = [field.with_type(classic(field.type)) for field in table.schema]
    return table.cast(pa.schema(fields, table.schema.metadata))


def _has_nulls_and_reaches(cells: pa.ChunkedArray, size: int) -> bool:
    """A missing value makes floats of whole numbers."""
    if not pa.types.is_integer(cells.type) or not 0 < cells.null_count < len(cells):
        return False
    return bool(np.abs([float(each) for each in pc.min_max(cells).as_py().values()]).max() >= size)
