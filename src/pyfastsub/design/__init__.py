"""The input stage: checks what the user brings and turns it into columns, names and terms."""

from pyfastsub.design.design import Design
from pyfastsub.design.partitioned import PartitionedRows
from pyfastsub.design.rows import Rows
from pyfastsub.design.terms import Term
from pyfastsub.design.training import read_training_data

__all__ = ["Design", "PartitionedRows", "Rows", "Term", "read_training_data"]
