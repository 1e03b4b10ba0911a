"""Shaders composed from the named fragments in `templates/`.

A fragment is a Jinja template. `NAME.j2` is portable, and `targets/translator.py` describes its language.
`NAME.glsl.j2` and the like are native: they are printed as they stand, and only for that language.
In both, `$` starts a name that takes the export's prefix. Files whose names start with `_` hold parts of others.
"""

import copy
import functools
import string
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import jinja2

from shadenet.exports.options import Options
from shadenet.exports.resources import Resource
from shadenet.exports.targets import target_for
from shadenet.exports.targets.target import FragmentError, Variable
from shadenet.exports.targets.translator import Definition, Translator
from shadenet.filenames import safe_stem

_FOLDER = Path(__file__).with_name("templates")
_COMMENT_CHARACTERS = set(string.ascii_letters + string.digits + " _.,()+-")
_TYPE_KINDS = "constant", "struct"


class Shader:
    """Code in the target's language, which grows by one fragment at a time.

    `values` are what the templates know. `constants` has the literals of unsigned constants that any fragment may
    use as `$NAME`, and those that are used get defined. Without `has_base`, no function takes a `base`.
    """

    def __init__(
        self, options: Options, values: Mapping[str, Any], constants: Mapping[str, str], has_base: bool = True
    ) -> None:
        self.options, self.target = options, target_for(options)
        self.resources: list[Resource] = []
        self._values = {**values, "has_base": has_base, "directives": self.target.directives()}
        self._constants = {f"${name}": literal for name, literal in constants.items()}
        self._translator = Translator(self.target, self._constants, has_base)
        self._heading = ""
        self._prelude: list[Definition] = []
        self._definitions: list[Definition] = []

    def begin(self, heading: str | None, *preludes: str) -> None:
        """Name the comment that heads the file, and the native fragments that must precede every constant."""
        self._heading = _rendered(heading, self._values, self.options) if heading else ""
        for name in preludes:
            if self._is_native(name):
                self._prelude += self._native(name)

    def add(self, *names: str) -> None:
        """Append fragments. Raises `FragmentError` if one uses anything that the target or the earlier ones lack."""
        for name in names:
            if self._is_native(name):
                self._definitions += self._native(name)
                continue
            try:
                self.add_code(_rendered(name, self._values, self.options))
            except (FragmentError, jinja2.TemplateNotFound) as error:
                raise FragmentError(f"In the fragment {name}, for {self.target.language}: {error}") from None

    def add_code(self, portable: str) -> None:
        """Append code in the fragments' language."""
        self._definitions += self._translator.translate(portable)

    def declare(self, *resources: Resource) -> None:
        """Append the declarations of resources, which later fragments may then use."""
        self.resources += resources
        self._translator.declared |= {f"${each.name}" for each in resources}
        # With the option `buffer`, the user's shader declares the data.
        own = [each for each in resources if not (each.name == "data" and self.options.buffer)]
        if text := "\n".join(filter(None, map(self.target.resource, own))):
            self._definitions.append(Definition("resource", text, True))

    def defines(self, name: str) -> bool:
        """Return whether a fragment has defined this name, which starts with `$`."""
        return name in self._translator.declared

    def continued(self, **values: Any) -> Self:
        """Return an empty shader that may use all that this one defines, such as an entry point."""
        later = copy.copy(self)
        later.resources, later._heading, later._prelude, later._definitions = [], "", [], []
        later._values = self._values | values
        later._constants = {name: text for name, text in self._constants.items() if name not in self._translator.used}
        later._translator = self._translator.continued()
        return later

    @property
    def code(self) -> str:
        """Every definition, with no heading and no guard."""
        return self._joined(self._all())

    @property
    def text(self) -> str:
        """The whole file of an include."""
        return (
            spelled(f"{self._heading}\n", self.options) + spelled(self.target.guarded(self.code), self.options) + "\n"
        )

    @property
    def types(self) -> str:
        """The constants and structures alone."""
        return self._joined([each for each in self._all() if each.kind in _TYPE_KINDS])

    @property
    def functions(self) -> str:
        """Everything but the constants and structures."""
        return self._joined([each for each in self._all() if each.kind not in _TYPE_KINDS])

    def _is_native(self, name: str) -> bool:
        return (_FOLDER / f"{name}.{self.target.language}.j2").exists()

    def _native(self, name: str) -> list[Definition]:
        text = _rendered(f"{name}.{self.target.language}", self._values, self.options).strip()
        self._translator.note({f"${each}" for each in string.Template(text).get_identifiers()})
        return [Definition("native", text, True)] if text else []

    def _all(self) -> list[Definition]:
        used = [(name, literal) for name, literal in self._constants.items() if name in self._translator.used]
        constants = [
            Definition("constant", self.target.constant(Variable("uint", name), literal), number == 0)
            for number, (name, literal) in enumerate(used)
        ]
        return [*self._prelude, *constants, *self._definitions]

    def _joined(self, definitions: list[Definition]) -> str:
        lines = [f"\n{each.text}" if each.follows_gap else each.text for each in definitions]
        return spelled("\n".join(lines).strip(), self.options)


def render(template: str, values: Mapping[str, Any], options: Options) -> str:
    """Return a template that is no part of a shader, such as an engine's settings, with the prefix in its names."""
    return spelled(_rendered(template, values, options), options)


def spelled(text: str, options: Options) -> str:
    """Return the text with the export's prefix in place of each `$`."""
    template = string.Template(text)
    names = {name: f"{options.prefix}_{name}" for name in template.get_identifiers()}
    return template.substitute(names | ({"data": options.buffer} if options.buffer else {}))


def file_stem(options: Options) -> str:
    """Return what the name of each of the export's files starts with."""
    return safe_stem(options.prefix)


def commented(name: str) -> str:
    """Return a user's text with nothing in it that could end a comment, continue its line or upset a compiler."""
    return "".join(each if each in _COMMENT_CHARACTERS else "_" for each in name)


def _rendered(template: str, values: Mapping[str, Any], options: Options) -> str:
    return _environment().get_template(f"{template}.j2").render(values, options=options, stem=file_stem(options))


@functools.cache
def _environment() -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.FileSystemLoader(_FOLDER),
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        undefined=jinja2.StrictUndefined,
    )
