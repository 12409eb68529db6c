# Completion for flightpt and flightpt-rec, from what their --help says.
# shellcheck shell=bash

_flightpt() {
	local program=${1/#\~/$HOME} word=$2 choices

	if ((COMP_CWORD == 1)); then
		choices="--help --version $("$program" --help 2>/dev/null | sed -En 's/^  ([a-z]+)  .*/\1/p')"
	elif [[ $word == -* && " ${COMP_WORDS[*]:0:COMP_CWORD} " != *" -- "* ]]; then
		choices=$("$program" "${COMP_WORDS[1]}" --help 2>/dev/null |
			sed -En 's/^  (-., |    )(--[a-z0-9-]+).*/\2/p')
	fi
	# Without a reply, bash completes file names.
	mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}

complete -o default -F _flightpt flightpt flightpt-rec
