# bash modules.sh [--keep PATTERNS] [--use DIRECTORY | --load MODULE]... -- COMMAND...
#
# Purge, load the modules in order, check that each stays loaded, and run the command, which may be `module` itself.
# With --keep, no other variable of the caller's survives the purge.
# Our names start with an underscore, as profiles and modules run in this same shell.

_keep=() _use=() _load=()
while [ "$1" != -- ]; do
    case $1 in
        --keep) read -ra _keep <<<"$2" ;;
        --use) _use+=("$2") ;;
        --load) _load+=("$2") ;;
    esac
    shift 2
done
shift
_command=("$@")
set +eu -- # an exported SHELLOPTS would break `module`

_fail() {
    printf 'sitewheels-error: %s\n' "${1//$'\n'/\\n}"
    printf 'sitewheels-hint: %s\n' "${2//$'\n'/\\n}"
    exit 1
}

_versions() {
    local name=${1%%/*} line found=
    local query=avail && [ -n "$LMOD_CMD" ] && query=spider
    while IFS= read -r line; do
        line=${line%%[( ]*}
        [[ ${line,,} == "${name,,}"/*[!/] && "$found " != *" $line "* ]] && found+=" $line"
    done < <(module -t "$query" 2>&1)
    if [ -n "$found" ]; then echo "There are:$found."; else echo "No module is named $name: see \`module $query\`."; fi
}

_is_loaded() { [[ :$LOADEDMODULES: == *:"$1":* ]]; }

# The module function may exist only in a login shell.
if ! declare -F module >/dev/null; then
    if [ -x "$LMOD_CMD" ]; then
        module() { eval "$("$LMOD_CMD" bash "$@")"; }
    else
        _path=$PATH
        for _file in "$MODULESHOME/init/bash" /etc/profile ~/.bash_profile ~/.bash_login ~/.profile; do
            [ -r "$_file" ] && . "$_file" </dev/null >/dev/null 2>&1
            declare -F module >/dev/null && break
        done
        set +eu
        [[ $PATH == *"$_path"* ]] || PATH=$_path:$PATH
    fi
fi
declare -F module >/dev/null ||
    _fail "there is no module system on ${SLURMD_NODENAME:-$HOSTNAME}, even in a login shell" \
        "Start from a shell in which \`module avail\` works, or take \`modules\` out of site.toml."
export LMOD_REDIRECT=no LMOD_COLORIZE=no LMOD_PAGER=none MODULES_REDIRECT_OUTPUT=0 MODULES_COLOR=never

# Sticky modules are unloaded too and then loaded again, since the variables that they set may not be kept.
module purge >/dev/null 2>&1
IFS=: read -ra _sticky <<<"$LOADEDMODULES"
if [ ${#_sticky[@]} -gt 0 ]; then module --force purge >/dev/null 2>&1; fi
for _name in "${_load[@]}"; do
    [[ " ${_sticky[*]} " == *" ${_name%%/*}"[/\ ]* ]] && _sticky=()
done

if [ ${#_keep[@]} -gt 0 ]; then
    for _name in $(compgen -e); do
        for _pattern in "${_keep[@]}"; do [[ $_name == $_pattern ]] && continue 2; done
        export -n "$_name"
    done
    for _name in $(compgen -A function); do export -nf "$_name"; done
    export LC_ALL=C
fi

for _name in "${_sticky[@]}"; do _is_loaded "$_name" || module load "$_name" >/dev/null 2>&1; done
for _directory in "${_use[@]}"; do
    [ -d "$_directory" ] || _fail "the module directory $_directory does not exist" "Correct module_paths in site.toml."
    module use "$_directory"
done

_wanted=()
for _name in "${_load[@]}"; do
    _before=$LOADEDMODULES _full=
    [[ $_name != -* ]] && module load "$_name" ||
        _fail "the module $_name cannot be loaded" "$(_versions "$_name") List each module after those that it needs."
    IFS=: read -ra _loaded <<<"$LOADEDMODULES"
    [ "$LOADEDMODULES" = "$_before" ] || _full=${LOADEDMODULES##*:} # what an alias stands for
    for _each in "${_loaded[@]}"; do
        [[ $_each == "$_name" || $_each == "$_name"[/.-]* && $_full != "$_name" ]] && _full=$_each
    done
    [ -n "$_full" ] || { [ -n "$LOADEDMODULES" ] && module is-loaded "$_name"; } ||
        _fail "the module $_name was not loaded, though \`module load\` succeeded" "$(_versions "$_name")"
    # Lmod swaps or deactivates an earlier module and still succeeds.
    for _each in "${_wanted[@]}"; do
        _is_loaded "$_each" && continue
        _fate="made $_each inactive"
        for _other in "${_loaded[@]}"; do
            [ "${_other%%/*}" = "${_each%%/*}" ] && _fate="replaced $_each with $_other"
        done
        _fail "loading the module $_name $_fate" "$(_versions "$_each") List modules that can be loaded together."
    done
    [ -z "$_full" ] || _wanted+=("$_full")
done

if [ "${_command[0]}" = module ]; then "${_command[@]}"; else exec "${_command[@]}"; fi
