"""Turns form fields into JSON Schemas, and a caller's values into what the engine gets. It does no I/O."""

from processcube_mcp.forms.check import Answer
from processcube_mcp.forms.errors import FieldError, FormError
from processcube_mcp.forms.field import Field
from processcube_mcp.forms.form import Form
from processcube_mcp.forms.masking import MASK, masked

__all__ = ["MASK", "Answer", "Field", "FieldError", "Form", "FormError", "masked"]
