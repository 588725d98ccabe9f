# shellcheck shell=sh disable=SC2034
# Variables and functions that the other scripts in this directory share.

root=$(CDPATH='' cd -- "$(dirname -- "$0")/.." && pwd)

# Tools are installed outside the checkout, so that every clone shares them.
# internal/embedded/tooldir must name the same directory.
tools=${TASKWIRE_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/taskwire/tools}

say() { printf 'taskwire: %s\n' "$*" >&2; }
die() { say "$@"; exit 1; }
have() { command -v "$1" >/dev/null 2>&1; }

# Tests run in their package's directory, where a relative path would mean something else.
case $tools in
/*) ;;
*) die "the tools directory $tools is not an absolute path: set TASKWIRE_TOOLS to one" ;;
esac

# at_least MAJOR MINOR PROGRAM [ARG...] succeeds if PROGRAM's version is MAJOR.MINOR or later.
# It runs PROGRAM with the ARGs, or with --version if there are none, and reads the first number printed.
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
# The tools directory comes first, because a program is installed there only if the other copies are unusable.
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

# as_root runs a command as root. It lets sudo ask for a password only if there is a terminal to type it on.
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
	as_root apt-get update -qq || true # The install may work even if one package source is broken.
	as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$1"
}

# apt_install_server PACKAGE is apt_install, and then disables the package's service, since tests start their own.
apt_install_server() {
	apt_install "$1" && { [ ! -d /run/systemd/system ] || as_root systemctl disable --now "$1"; }
}

# link_tool NAME PROGRAM links a program that conda_install NAME installed into $tools/bin, where locate looks first.
link_tool() { mkdir -p "$tools/bin" && ln -sf "../$1/bin/$2" "$tools/bin/$2"; }

# in_tools_module COMMAND... runs a command in tools/, which is kept out of the workspace.
in_tools_module() { (cd "$root/tools" && GOWORK=off CGO_ENABLED=0 "$@"); }
