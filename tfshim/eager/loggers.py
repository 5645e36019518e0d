"""Tune's `Logger` classes, which Ray 2.61 no longer has, and the two places that took them."""

import os
from typing import Any, Callable, Dict, Iterable, List, Optional

from ray.tune import logger as _tune

__all__ = [
    "DEFAULT_LOGGERS",
    "CSVLogger",
    "JsonLogger",
    "Logger",
    "LoggerClasses",
    "NoopLogger",
    "TBXLogger",
    "UnifiedLogger",
    "with_logger",
]

Result = Dict[str, Any]


class Logger:
    """Gets each result of one trial or trainer. A subclass overrides `_init`, `on_result` and `close`."""

    def __init__(self, config: Any, logdir: str, trial: Any = None) -> None:
        self.config, self.logdir, self.trial = config, logdir, trial
        self._init()

    def _init(self) -> None:
        pass

    def on_result(self, result: Result) -> None:
        raise NotImplementedError

    def update_config(self, config: Any) -> None:
        pass

    def flush(self) -> None:
        pass

    def close(self) -> None:
        pass


class NoopLogger(Logger):
    def on_result(self, result: Result) -> None:
        pass


class _Folder:
    """All that Tune's logger callbacks ask of a trial."""

    checkpoint = None

    def __init__(self, config: Any, path: str) -> None:
        self.config, self.local_path = config, path
        self.evaluated_params: Dict[str, Any] = {}

    def init_local_path(self) -> None:
        os.makedirs(self.local_path, exist_ok=True)


class _CallbackLogger(Logger):
    """Writes its file with the callback that replaced it."""

    _callback_name: str

    def _init(self) -> None:
        self._folder = _Folder(self.config, self.logdir)
        self._folder.init_local_path()
        self._callback = getattr(_tune, self._callback_name)()
        self._callback.log_trial_start(self._folder)

    def on_result(self, result: Result) -> None:
        self._callback.log_trial_result(result.get("training_iteration", 0), self._folder, result)

    def close(self) -> None:
        self._callback.log_trial_end(self._folder)


class JsonLogger(_CallbackLogger):
    _callback_name = "JsonLoggerCallback"


class CSVLogger(_CallbackLogger):
    _callback_name = "CSVLoggerCallback"


class TBXLogger(_CallbackLogger):
    _callback_name = "TBXLoggerCallback"


DEFAULT_LOGGERS = (JsonLogger, CSVLogger, TBXLogger)


class UnifiedLogger(Logger):
    """Several loggers as one; by default those for JSON, CSV and TensorBoard."""

    def __init__(
        self, config: Any, logdir: str, trial: Any = None, loggers: Optional[Iterable[Any]] = None
    ) -> None:
        super().__init__(config, logdir, trial)
        self._loggers = [
            cls(config, logdir, trial) for cls in (DEFAULT_LOGGERS if loggers is None else loggers)
        ]

    def on_result(self, result: Result) -> None:
        for logger in self._loggers:
            logger.on_result(result)

    def flush(self) -> None:
        for logger in self._loggers:
            logger.flush()

    def close(self) -> None:
        for logger in self._loggers:
            logger.close()


class LoggerClasses(_tune.LoggerCallback):  # type: ignore[misc]
    """A callback for `tune.run` that does what its option `loggers` did."""

    def __init__(self, classes: Optional[Iterable[Any]]) -> None:
        # Tune now writes the default files by itself.
        built_in = ("ray.tune.logger", __name__)
        self._classes: List[Any] = [cls for cls in classes or () if not cls.__module__.startswith(built_in)]
        self._loggers: Dict[Any, Logger] = {}

    def log_trial_start(self, trial: Any) -> None:
        if trial not in self._loggers:
            self._loggers[trial] = UnifiedLogger(trial.config, _folder_of(trial), trial, self._classes)

    def log_trial_result(self, iteration: int, trial: Any, result: Result) -> None:
        self.log_trial_start(trial)
        self._loggers[trial].on_result(result)

    def log_trial_end(self, trial: Any, failed: bool = False) -> None:
        if trial in self._loggers:
            self._loggers.pop(trial).close()


def _folder_of(trial: Any) -> Any:
    if not hasattr(trial, "local_path"):  # Ray 1.13
        trial.init_logdir()
        return trial.logdir
    trial.init_local_path()
    return trial.local_path


def with_logger(trainer: Any, logger_creator: Optional[Callable[[Any], Logger]]) -> Any:
    """`trainer`, with its results going to the logger that `logger_creator(config)` makes.

    The logger's folder becomes the trainer's `logdir`.
    """
    if logger_creator is None:
        return trainer
    logger = logger_creator(trainer.config.to_dict())
    log_result, cleanup = trainer.log_result, trainer.cleanup

    def log_result_too(result: Result) -> None:
        log_result(result)
        logger.on_result(result)

    def cleanup_too() -> None:
        logger.close()
        cleanup()

    trainer._logdir, trainer.log_result, trainer.cleanup = logger.logdir, log_result_too, cleanup_too
    return trainer
