# shellcheck shell=bash disable=SC1090,SC1091
# Each of zsh's start-up files, whose name is in agent_system_file: the operator's own, and then ours.
agent_system_directory=$ZDOTDIR
ZDOTDIR=${AGENT_SYSTEM_USUAL_ZDOTDIR:-$HOME}

# macOS keeps the history beside the start-up files.
case ${HISTFILE-} in
"$agent_system_directory"/*) HISTFILE=$ZDOTDIR/${HISTFILE##*/} ;;
esac

eval "${AGENT_SYSTEM_BEFORE_START_UP-}"
if [ -r "$ZDOTDIR/${agent_system_file:?}" ]; then
    . "$ZDOTDIR/$agent_system_file"
fi
eval "${AGENT_SYSTEM_AFTER_START_UP-}"

# That file may have moved the later ones.
export AGENT_SYSTEM_USUAL_ZDOTDIR=$ZDOTDIR
ZDOTDIR=$agent_system_directory

# Any other script keeps the PATH that it was given.
if [[ -o login || -o interactive ]]; then
    . "$ZDOTDIR/shims-first.sh"
fi
[ -z "${AGENT_SYSTEM_LINE-}" ] || . "$ZDOTDIR/host-line.sh"
if [ "$agent_system_file" = .zshrc ]; then
    agent_system_prompt() {
        . "$agent_system_directory/shims-first.sh"
        . "$agent_system_directory/prompt.sh"
    }
    precmd_functions+=(agent_system_prompt)
fi
