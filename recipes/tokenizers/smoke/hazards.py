"""Upstream's own behaviour, provoked for real. Each returns what it saw, or nothing; its docstring is the advice."""

import os
import pickle
import resource
import threading
import time
from contextlib import suppress

import tokenizers
from sitewheels_probe.resources import granted_processes
from sitewheels_probe.smoke import kit

from . import api
from .api import EXPECTED, TEXTS

ROUNDS = 40
NOBODY = 65534
MEANS_OFF = ("", "off", "false", "f", "no", "n", "0")


def hazard_concurrent_reconfiguration():
    """Set padding and truncation once, or hold a lock round configure and encode, or give each thread a deepcopy."""
    try:
        return kit.watched(_reconfigure_in_threads)
    except kit.Deadlock:
        return "threads that change padding or truncation hang"


def hazard_setter_beside_custom_component():
    """Never change a tokenizer that has a Python component while another thread encodes with it."""
    try:
        return kit.watched(_set_while_python_runs)
    except kit.Deadlock:
        return "changing truncation while a Python pre-tokenizer runs hangs both threads"


def hazard_fork_with_parallelism():
    """Leave TOKENIZERS_PARALLELISM unset or false, or use spawn, or fork before the first batch."""
    os.environ["TOKENIZERS_PARALLELISM"] = "true"
    _large_batch()
    try:
        return kit.watched(_large_batch)
    except kit.Deadlock:
        setting = api.TARGET_SETS["TOKENIZERS_PARALLELISM"]
        if setting.lower() not in MEANS_OFF:
            kit.WARNINGS.append(f"TOKENIZERS_PARALLELISM={setting} is set here, so users' forked workers will hang")
        return "with TOKENIZERS_PARALLELISM=true, a worker forked after a batch hangs in its own first batch"


def hazard_pickle_loses_state():
    """Build the tokenizer in each worker, with a factory function, instead of sending it there."""
    tokenizer, seen = api.ready(api.editable("wordpiece")), []
    if hasattr(tokenizer, "encode_special_tokens"):
        tokenizer.encode_special_tokens = True
    if pickle.loads(pickle.dumps(tokenizer)).encode("a [SEP]").ids != tokenizer.encode("a [SEP]").ids:
        seen.append("encode_special_tokens is silently lost")
    try:
        pickle.dumps(_with_python_component())
    except kit.SkipTest:
        pass
    except Exception:
        seen.append("a tokenizer with a Python component cannot be pickled")
    return "; ".join(seen)


def hazard_per_token_decoding():
    """Use DecodeStream where the release has it; else decode all ids so far and emit the new end."""
    tokenizer, ids = api.shared("unigram"), EXPECTED["unigram"]["ids"][0]
    joined = "".join(tokenizer.decode([each]) for each in ids)
    return "" if joined == tokenizer.decode(ids) else f"decoding ids one by one loses spaces: {joined[:22]!r}"


def hazard_stream_panics():
    """Use a later release, or decode all ids so far and emit the new end."""
    try:
        api.expect_streams()
    except api.StreamLostItsPlace as error:
        return f"DecodeStream raises PanicException in the middle of a text: {error}"
    return ""


def hazard_low_process_limit():
    """Set RAYON_NUM_THREADS to the CPUs granted, or TOKENIZERS_PARALLELISM=false."""
    seen = kit.watched(_batch_with_no_threads_left)
    asked, limit = api.TARGET_SETS["RAYON_NUM_THREADS"], granted_processes()
    pool = int(asked) if asked.isdigit() and int(asked) else len(os.sched_getaffinity(0))
    if seen and limit is not None and 2 * pool > limit:
        kit.WARNINGS.append(f"a batch starts {pool} threads here, and only {limit} processes and threads are allowed")
    return seen


class PausingPreTokenizer:
    def __init__(self, on_call=None):
        self.on_call = on_call

    def pre_tokenize(self, text):
        self.on_call()


def _with_python_component(on_call=None):
    base = tokenizers.pre_tokenizers.PreTokenizer
    if not hasattr(base, "custom"):
        raise kit.SkipTest("this release has no Python components")
    tokenizer = api.editable("wordpiece")
    tokenizer.pre_tokenizer = base.custom(PausingPreTokenizer(on_call))
    return tokenizer


def _large_batch():
    api.expect_ids("of a batch", api.shared("bpe"), "bpe", 200 if api.COMPILES else 4)


def _reconfigure_in_threads():
    tokenizer, errors, wrong = api.editable("wordpiece"), [], []
    encoder = api.ready(tokenizer)

    def serve(number):
        length, options = 8 + number, {}
        if api.COMPILES:
            options = {"truncation": tokenizers.Truncation(length), "padding": tokenizers.Padding(length=length)}
        for _ in range(ROUNDS):
            if errors:
                return
            try:
                api.set_length(tokenizer, length)
                time.sleep(0.0002)  # real callers run Python here, so a thread switch can come
                wrong.append(api.batch_ids(encoder, TEXTS * 2, **options) != api.at_length(length) * 2)
            except RuntimeError as error:
                errors.append(f"RuntimeError: {error}")

    kit.in_threads(serve, 4)
    if errors:
        return f"threads that change padding or truncation get {errors[0]}"
    if any(wrong):
        return f"threads that change padding or truncation silently get wrong lengths ({sum(wrong)} of {len(wrong)})"
    return ""


def _set_while_python_runs():
    inside, calling = threading.Event(), threading.Event()

    def pause():
        inside.set()
        calling.wait()
        time.sleep(0.05)

    def act(number):
        if number:
            tokenizer.encode_batch(["a"])
            return
        inside.wait()
        calling.set()
        with suppress(RuntimeError):  # "Already borrowed" is the other hazard
            tokenizer.enable_truncation(8)

    tokenizer = _with_python_component(pause)
    kit.in_threads(act, 2)


def _batch_with_no_threads_left():
    api.shared("bpe")
    if os.getuid() == 0:  # the limit does not bind root; this worker ends with the attempt
        with suppress(OSError):
            os.setuid(NOBODY)
    resource.setrlimit(resource.RLIMIT_NPROC, (1, 1))
    with suppress(RuntimeError):
        threading.Thread(target=int).start()
        raise kit.SkipTest("the process limit does not bind here")
    try:
        _large_batch()
    except BaseException as error:
        missed = "" if isinstance(error, Exception) else ", which `except Exception` misses"
        return f"when `ulimit -u` leaves no room for its threads, a batch raises {type(error).__name__}{missed}"
    return ""
