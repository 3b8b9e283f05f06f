"""Settings, each read from the environment variable `LOGITD_<NAME>`."""

import os
import resource
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

from pydantic import ByteSize, Field, PositiveInt, SecretStr, ValidationError, field_validator
from pydantic_core import PydanticUseDefault
from pydantic_settings import BaseSettings, SettingsConfigDict

from logitd.errors import InvalidInputError, Limit

MODEL_NAME_PATTERN = r"^[a-z0-9_-]{1,64}$"
_QUOTAS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
_ALWAYS_AFFORDABLE = 2**26
_ORIGIN = r"\s*[a-zA-Z][a-zA-Z-]*://[^\s/,*]+/?\s*"


def _words(text: str) -> list[str]:
    return text.replace(",", " ").split()


class Settings(BaseSettings):
    """Everything that an operator can set."""

    model_config = SettingsConfigDict(env_prefix="LOGITD_", env_ignore_empty=True, frozen=True)

    host: str = "127.0.0.1"
    port: int = Field(8000, ge=0, le=65535)
    workers: int = Field(1, ge=1, le=256)
    store: str = "models"
    default_model: str = Field("default", pattern=MODEL_NAME_PATTERN)
    threshold: float = Field(0.5, ge=0, le=1)
    admin_token: SecretStr | None = None
    admin_token_file: str | None = None
    api_token: SecretStr | None = None
    api_token_file: str | None = None
    tokens_file: str | None = None
    cors_origins: str = Field("", pattern=rf"^(\*|{_ORIGIN}(,{_ORIGIN})*)?$")
    root_path: str = Field("", pattern=r"^(/[\w.~-]+)*/?$")
    keep_alive: int = Field(75, ge=1)
    """Longer than a load balancer's usual 60 s, so that it is the balancer that closes an idle connection."""
    required_models: str = Field("", pattern=r"^[a-z0-9_, -]*$")
    max_score_bytes: ByteSize = ByteSize(64 * 2**20)
    max_score_memory: ByteSize | None = Field(None, ge=2**28)
    max_train_bytes: ByteSize = ByteSize(4 * 2**30)
    train_memory: ByteSize | None = Field(None, gt=0)
    cluster: str | None = None
    max_coefficients: PositiveInt = 5000
    max_vocabulary: PositiveInt = 5_000_000
    max_levels: int = Field(1000, ge=2)
    max_json_depth: int = Field(16, ge=3, le=100)
    max_waiting_jobs: int = Field(16, ge=0)
    max_buffered_bytes: ByteSize = ByteSize(128 * 2**20)
    upload_timeout: float = Field(30, gt=0)
    drain_seconds: int = Field(1, ge=0, le=15)
    journal: str | None = None
    journal_buffer: ByteSize = ByteSize(128 * 2**20)
    traffic_window: float = Field(3600, ge=1)
    log_every_request: bool = False
    predict_method: Literal["predict", "predict_proba"] = "predict"
    kserve_outputs: bool = False
    health_route: str | None = Field(None, pattern=r"^/[^{}]*$")
    predict_route: str | None = Field(None, pattern=r"^/[^{}]*$")

    @field_validator("port", mode="before")
    @classmethod
    def _unless_service_link(cls, value: Any) -> Any:
        """Kubernetes sets LOGITD_PORT=tcp://10.0.0.1:80 in every pod beside a Service named logitd."""
        if isinstance(value, str) and value.startswith(("tcp://", "udp://", "sctp://")):
            raise PydanticUseDefault
        return value

    def check_coefficients(self, count: int) -> None:
        """Refuse a model that is past the limit."""
        if count > self.max_coefficients:
            raise InvalidInputError(
                f"The model would have {count:,} coefficients, over the limit LOGITD_MAX_COEFFICIENTS of "
                f"{self.max_coefficients:,}; use fewer columns, levels or terms.",
                "too_many_coefficients",
            )

    def check_vocabulary(self, count: int) -> None:
        """Refuse a wide model that is past the limit."""
        if count > self.max_vocabulary:
            raise InvalidInputError(
                f"The model would have {count:,} words, levels or sparse columns, over the limit LOGITD_MAX_VOCABULARY "
                f"of {self.max_vocabulary:,}; use fewer columns or rows.",
                "too_many_coefficients",
            )

    @property
    def prefix(self) -> str:
        """LOGITD_ROOT_PATH, without a last slash."""
        return self.root_path.removesuffix("/")

    @property
    def origins(self) -> list[str]:
        """LOGITD_CORS_ORIGINS, as browsers spell them."""
        return [origin.removesuffix("/").lower() for origin in _words(self.cors_origins)]

    @property
    def required(self) -> list[str]:
        """LOGITD_REQUIRED_MODELS."""
        return _words(self.required_models)

    @property
    def score_memory(self) -> int:
        """The memory of a process that scores heavy bodies."""
        return int(self.max_score_memory or max(24 * self.max_score_bytes, 2**30))

    def memory_budget(self) -> int:
        """Return LOGITD_TRAIN_MEMORY, by default half of what this process may use."""
        if self.train_memory is not None:
            return int(self.train_memory)
        limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
        limits += [resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
        for quota in _QUOTAS:
            with suppress(OSError, ValueError):
                limits.append(int(Path(quota).read_text()))
        return min(limit for limit in limits if limit > 0) // 2

    def check_memory(self, needed: float, what: str, advice: str) -> None:
        """Refuse work that cannot be done in pieces, and that is past the budget."""
        if needed > _ALWAYS_AFFORDABLE and needed > (budget := self.memory_budget()):
            raise InvalidInputError(
                f"{what} would need about {needed / 2**20:,.0f} MiB, over the {budget / 2**20:,.0f} MiB of "
                f"LOGITD_TRAIN_MEMORY; {advice}, or raise that.",
                "needs_memory",
            )

    def limit(self, name: str) -> Limit:
        """Return a limit of size."""
        return Limit(int(getattr(self, name)), f"LOGITD_{name.upper()}")


VARIABLES = [f"LOGITD_{name.upper()}" for name in Settings.model_fields]


def read_settings(**flags: Any) -> Settings:
    """Read the environment. A flag that is not None wins over it."""
    given = tuple((name, value) for name, value in flags.items() if value is not None)
    return _settings(given, tuple(map(os.environ.get, VARIABLES)))


@lru_cache(maxsize=8)
def _settings(flags: tuple[tuple[str, Any], ...], environment: object) -> Settings:
    """Remembered, since pydantic takes longer to read the environment than a small model takes to fit."""
    try:
        return Settings(**dict(flags))
    except ValidationError as error:
        fault = error.errors()[0]
        raise InvalidInputError(f"The setting LOGITD_{str(fault['loc'][0]).upper()}: {fault['msg']}.") from None
