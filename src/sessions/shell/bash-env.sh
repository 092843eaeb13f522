# shellcheck shell=bash disable=SC1090,SC1091
# BASH_ENV, which a bash with no terminal reads after its profiles.
if [ -r "${AGENT_SYSTEM_USUAL_BASH_ENV-}" ]; then
    shopt -q login_shell || eval "${AGENT_SYSTEM_BEFORE_START_UP-}"
    . "$AGENT_SYSTEM_USUAL_BASH_ENV"
    eval "${AGENT_SYSTEM_AFTER_START_UP-}"
fi

# Any other script, such as a git hook, keeps the PATH and the author that it was given.
if shopt -q login_shell; then
    eval "${AGENT_SYSTEM_AFTER_START_UP-}"
    . "${BASH_SOURCE[0]%/*}/shims-first.sh"
fi
[ -z "${AGENT_SYSTEM_LINE-}" ] || . "${BASH_SOURCE[0]%/*}/host-line.sh"
