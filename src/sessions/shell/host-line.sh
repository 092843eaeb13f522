# shellcheck shell=sh disable=SC1090
# Has a host's own `-c LINE` enter its session. A shell further down leaves alone what it was given, but one that has
# taken this one's place by `exec` enters again.
if [ -n "${BASH_EXECUTION_STRING+1}${ZSH_EXECUTION_STRING+1}" ] && [ -r "${AGENT_SYSTEM_LINE-}" ] &&
    [ "${AGENT_SYSTEM_ENTERED:-$$}" = $$ ]; then
    . "$AGENT_SYSTEM_LINE"
fi
