# shellcheck shell=sh disable=SC2034
# Shared by the scripts beside it.

root=$(CDPATH='' cd -- "$(dirname -- "$0")/.." && pwd)

# Outside the checkout, so that every clone shares it. internal/embedded/tooldir names the same place.
tools=${TASKWIRE_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/taskwire/tools}

say() { printf 'taskwire: %s\n' "$*" >&2; }
die() { say "$@"; exit 1; }
have() { command -v "$1" >/dev/null 2>&1; }

# Tests run in their package's directory, where a relative path would mean something else.
case $tools in
/*) ;;
*) die "the tools directory $tools is not an absolute path: set TASKWIRE_TOOLS to one" ;;
esac

# at_least MAJOR MINOR PROGRAM [ARG...] succeeds if PROGRAM, given ARGs or else --version, names that version or a later one.
at_least() {
	major=$1 minor=$2
	shift 2
	[ $# -gt 1 ] || set -- "$1" --version
	"$@" 2>/dev/null | awk -v major="$major" -v minor="$minor" '
		NR == 1 && match($0, /[0-9]+(\.[0-9]+)?/) {
			split(substr($0, RSTART, RLENGTH), v, ".")
			ok = v[1] + 0 > major || (v[1] + 0 == major && v[2] + 0 >= minor)
		}
		END { exit !ok }'
}

# locate NAME prints the program that tests will run. internal/testenv/kube looks in the same order.
# What we installed comes first, since we install only when the others will not do.
locate() {
	PATH=$tools/bin:${KUBEBUILDER_ASSETS:+$KUBEBUILDER_ASSETS:}$PATH:/usr/local/kubebuilder/bin command -v "$1"
}

# conda_install NAME SPEC installs SPEC from conda-forge into $tools/NAME, and fails if it cannot.
conda_install() {
	for installer in micromamba mamba conda "${MAMBA_EXE:-}" "${CONDA_EXE:-}"; do
		have "$installer" || continue
		say "installing $2 from conda-forge into $tools/$1, with $installer"
		mkdir -p "$tools" || return 1
		rm -rf "${tools:?}/$1"
		"$installer" create --yes --quiet --prefix "$tools/$1" --override-channels --channel conda-forge "$2" >&2 && return
		rm -rf "${tools:?}/$1"
		say "$installer could not install $2"
		break
	done
	return 1
}

# as_root lets sudo ask for a password only when there is a terminal to answer on.
as_root() {
	if [ "$(id -u)" = 0 ]; then
		"$@" >&2
	else
		have sudo && { [ -t 0 ] || sudo -n true 2>/dev/null; } && sudo "$@" >&2
	fi
}

# apt_install PACKAGE installs a package system-wide, and fails if it cannot.
apt_install() {
	have apt-get || return 1
	say "installing system-wide: apt-get install $1"
	as_root apt-get update -qq || true # one broken source need not matter
	as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$1"
}

# apt_install_server PACKAGE also stops the service that the package starts: tests start their own.
apt_install_server() {
	apt_install "$1" && { [ ! -d /run/systemd/system ] || as_root systemctl disable --now "$1"; }
}

# link_tool NAME PROGRAM puts a program that conda_install NAME brought where locate looks first.
link_tool() { mkdir -p "$tools/bin" && ln -sf "../$1/bin/$2" "$tools/bin/$2"; }

# in_tools_module COMMAND... runs a command in tools/, which is kept out of the workspace.
in_tools_module() { (cd "$root/tools" && GOWORK=off CGO_ENABLED=0 "$@"); }
