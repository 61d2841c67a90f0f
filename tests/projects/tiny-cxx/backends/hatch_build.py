import subprocess
import sysconfig

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class Hook(BuildHookInterface):
    def initialize(self, version, build_data):
        # As a Makefile might: with neither CXX nor LDFLAGS.
        headers = sysconfig.get_path("include")
        subprocess.check_call(["g++", "-shared", "-fPIC", f"-I{headers}", "words.cc", "-o", "words.so"])
        build_data.update(pure_python=False, infer_tag=True, force_include={"words.so": "words.so"})
