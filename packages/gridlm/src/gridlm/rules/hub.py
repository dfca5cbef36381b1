"""Opening pretrained models through `transformers`, which is an optional extra."""

import importlib.util
from typing import Any

from shared.errors import UserError, require


def transformers(role: str) -> Any:
    """The library, imported on first use. `role` names the flag that needs it."""
    require(importlib.util.find_spec("transformers"), f"{role} needs transformers: pip install transformers")
    return importlib.import_module("transformers")


def from_pretrained(auto_class: str, source: str, role: str, **options: Any) -> Any:
    """Load a tokenizer or a model from a folder or by its name on the hub. No code is run from either."""
    library = transformers(role)
    try:
        return getattr(library, auto_class).from_pretrained(source, trust_remote_code=False, **options)
    except Exception as error:  # the hub's, the HTTP client's and the readers' errors share no narrower base
        raise UserError(f"{role} could not be loaded: {str(error).strip().splitlines()[0]}") from error
