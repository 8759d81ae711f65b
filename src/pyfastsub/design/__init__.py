"""The input stage: checks what the user brings and turns it into columns, names and terms."""

from pyfastsub.design.design import Design
from pyfastsub.design.partitioned import PartitionedRows
from pyfastsub.design.response import pair_with_rows
from pyfastsub.design.rows import Rows
from pyfastsub.design.terms import Term
from pyfastsub.design.training import read_training_data
from pyfastsub.design.unseen import UnseenLevelWarning

__all__ = [
    "Design",
    "PartitionedRows",
    "Rows",
    "Term",
    "UnseenLevelWarning",
    "pair_with_rows",
    "read_training_data",
]
