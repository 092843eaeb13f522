# shellcheck shell=sh disable=SC1090,SC2154
# Puts a host's line into its session. The lines above name the host, its id for this session, our state and our binary.
agent_system_session=${AGENT_SYSTEM_SESSION:-/$agent_system_host-$agent_system_id/}
agent_system_session=${agent_system_session%/*}
agent_system_session=${agent_system_session##*/}
agent_system_layers=$agent_system_state/runtime/layers/$agent_system_session.$agent_system_host

if [ -e "$agent_system_layers.hook" ] && [ -r "$agent_system_state/sessions/$agent_system_session/enter.sh" ]; then
    . "$agent_system_state/sessions/$agent_system_session/enter.sh"
    true 2>/dev/null >>"$agent_system_layers.shell" || true
elif [ -x "$agent_system_binary" ]; then
    # With `exec`, this shell is our parent, and a broker can end with it.
    agent_system_commands=$(AGENT_SYSTEM_HOME=$agent_system_state exec "$agent_system_binary" enter "$agent_system_host") || exit
    eval "$agent_system_commands"
fi
