"""The input stage: checks what the user brings and turns it into columns, names and terms."""

from pyfastsub._design.design import Design
from pyfastsub._design.families import Family
from pyfastsub._design.partitioned import PartitionedRows
from pyfastsub._design.response import pair_with_rows
from pyfastsub._design.rows import Rows
from pyfastsub._design.terms import Term
from pyfastsub._design.training import read_training_data
from pyfastsub._design.unseen import UnseenLevelWarning

__all__ = [
    "Design",
    "Family",
    "PartitionedRows",
    "Rows",
    "Term",
    "UnseenLevelWarning",
    "pair_with_rows",
    "read_training_data",
]
