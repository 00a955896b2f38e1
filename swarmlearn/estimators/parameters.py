"""Parameters that hold components, for every estimator in the library."""

from typing import Any, Self

from sklearn.base import BaseEstimator

from swarmlearn import registry
from swarmlearn.core import Component
from swarmlearn.core.component import split_nested
from swarmlearn.registry.hooks import KINDS
from swarmlearn.utils.rollback import rollback_on_error
from swarmlearn.utils.storage import Stored
from swarmlearn.utils.validation import is_auto, suggest


class ComponentEstimator(Stored, BaseEstimator):  # type: ignore[misc]
    """An estimator whose ``optimizer``, ``initializer`` and the like are names or instances."""

    def set_params(self, **params: Any) -> Self:
        """Set parameters. ``optimizer__c1`` and the like work on names as well as on instances.

        Parameters
        ----------
        **params : dict
            The new values, by name.

        Returns
        -------
        self
            The estimator. If a value is refused, none is set.
        """
        plain, nested = split_nested(params)
        names = self.get_params(deep=False)
        if unknown := sorted((plain.keys() | nested.keys()) - names.keys()):
            raise ValueError(
                f"Invalid parameter {unknown[0]!r} for estimator {type(self).__name__}. "
                + suggest(unknown[0], names)
            )
        with rollback_on_error(self):
            self.__dict__.update(plain)
            for name, options in nested.items():
                if name in KINDS:
                    setattr(self, name, self._component(name).replace(**options))
                elif hasattr(getattr(self, name), "set_params"):
                    getattr(self, name).set_params(**options)
                else:
                    raise ValueError(
                        f"{name}={getattr(self, name)!r} is not a component or an estimator, so it "
                        f"has no options. Set {name} to one first."
                    )
        return self

    def _component(self, kind: str) -> Any:
        """Resolve the parameter of this name to a component."""
        choice = getattr(self, kind)
        return registry.resolve(kind, self._auto(kind) if is_auto(choice) else choice)

    def _auto(self, kind: str) -> str | Component:
        """Give the component that "auto" stands for."""
        return self._component("optimizer").default_initializer if kind == "initializer" else "auto"
