# shellcheck shell=sh disable=SC2016,SC2154,SC3047
# The end of a session's script, which has set the variables agent_system_*. It fits the rest to what this shell has.
export AGENT_SYSTEM_ENTERED=$$
unset AGENT_SYSTEM_HOST_HOPS

case $PATH in
"$agent_system_first":*) ;;
*) export PATH="$agent_system_first:${agent_system_prepended:+$agent_system_prepended:}$PATH" ;;
esac
# Our messages name `agent-system undo`, which must then be found.
command -v agent-system >/dev/null 2>&1 || PATH=$PATH:$agent_system_own_directory

# A profile, direnv, another hook or the line itself may yet put another git in front. This runs before each command,
# and its stderr is closed to keep it out of `set -x`.
agent_system_code='case $PATH in "$agent_system_first":*) ;; *) PATH=$agent_system_first:$PATH ;; esac'
if [ -n "${BASH_VERSION-}" ]; then
    # shellcheck disable=SC2064
    trap "{ $agent_system_code; } 2>/dev/null" DEBUG
elif [ -n "${ZSH_VERSION-}" ]; then
    # Only as a function does it leave `pipestatus` alone.
    eval "TRAPDEBUG() { { $agent_system_code; } 2>/dev/null; }"
fi

# The fence goes after git's other counted settings, or in the place of an earlier fence.
agent_system_index=0
while [ "$agent_system_index" -lt "${GIT_CONFIG_COUNT:-0}" ] 2>/dev/null; do
    eval "agent_system_value=\${GIT_CONFIG_VALUE_$agent_system_index-}"
    [ "${agent_system_value##*/}" != "${agent_system_counted_file##*/}" ] || break
    agent_system_index=$((agent_system_index + 1))
done
export "GIT_CONFIG_KEY_$agent_system_index=include.path" "GIT_CONFIG_VALUE_$agent_system_index=$agent_system_counted_file"
[ "$agent_system_index" -lt "${GIT_CONFIG_COUNT:-0}" ] 2>/dev/null || export GIT_CONFIG_COUNT=$((agent_system_index + 1))

# For the login shells below this one.
if [ "${BASH_ENV-}" != "$agent_system_bash_env" ]; then
    export AGENT_SYSTEM_USUAL_BASH_ENV="${BASH_ENV-}" BASH_ENV="$agent_system_bash_env"
fi
if [ "${ZDOTDIR-}" != "$agent_system_files" ]; then
    export AGENT_SYSTEM_USUAL_ZDOTDIR="${ZDOTDIR-}" ZDOTDIR="$agent_system_files"
fi
