# shellcheck shell=bash
# Shared by run and the scripts in real/, which source it from the root of the checkout.

# Programs and models are kept here between runs.
CACHE=${UNCUT_CI_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/uncut-ci}
OLLAMA_STORE=$CACHE/ollama-models
SMALL_MODEL=HuggingFaceTB/SmolLM2-135M-Instruct

step() {
    echo "==> $*" >&2
    "$@"
}

fail() {
    echo "FAILED: $*" >&2
    exit 1
}

# conda_env NAME SPEC...: installs from conda-forge into $CACHE/NAME, unless those packages are there.
# Each server gets its own environment, since Ollama crashes beside llama.cpp.
conda_env() {
    local prefix=$CACHE/$1
    shift
    [[ -e $prefix/.complete && $(<"$prefix/.complete") == "$*" ]] && return
    command -v micromamba >/dev/null || fail "micromamba is needed to install $*"
    rm -rf "$prefix"
    timeout 600 micromamba create --quiet --yes --override-channels --channel conda-forge --prefix "$prefix" "$@"
    echo "$*" >"$prefix/.complete"
}

# Puts a Python with the packages of requirements.txt on the PATH.
python_env() {
    local prefix=$CACHE/python
    if ! cmp --silent .ci/requirements.txt "$prefix/.complete"; then
        python3 -m venv --clear "$prefix"
        timeout 600 "$prefix/bin/pip" install --quiet --disable-pip-version-check --requirement .ci/requirements.txt
        cp .ci/requirements.txt "$prefix/.complete"
    fi
    PATH=$prefix/bin:$PATH
}

# Builds $UNCUT unless it is set, makes $WORLD with a home and a git project, and enters the project.
# At exit the servers are stopped and the world is removed.
enter_world() {
    conda_env jq jq
    PATH=$PATH:$CACHE/jq/bin
    UNCUT=${UNCUT:-$(cargo build --locked --message-format=json-render-diagnostics | jq -r '.executable // empty')}
    WORLD=$(mktemp -d "$CACHE/world.XXXXXX")
    SERVERS=()
    trap leave_world EXIT

    # Downloads need the certificates, proxies and hub settings. Nothing else gets in.
    SEALED=(env -i "HOME=$WORLD/home" "PATH=$PATH")
    local name
    for name in $(compgen -e); do
        case $name in SSL_CERT_* | HF_* | *_PROXY | *_proxy) SEALED+=("$name=${!name}") ;; esac
    done
    mkdir "$WORLD/home"
    "${SEALED[@]}" git init --quiet "$WORLD/project"
    cd "$WORLD/project" || exit
}

leave_world() {
    local status=$? pid
    for pid in "${SERVERS[@]}"; do
        kill "$pid" 2>/dev/null || true
        wait "$pid" || true
    done
    ((status == 0)) || tail -n 30 "$WORLD"/*.log >&2 || true
    rm -rf "$WORLD"
}

# A loopback port that the system has just found free.
free_port() {
    perl -MIO::Socket::INET -e 'print IO::Socket::INET->new(Listen => 1, LocalAddr => "127.0.0.1")->sockport'
}

# serve NAME URL COMMAND...: starts a server in the world, and waits until URL answers.
serve() {
    local name=$1 url=$2 deadline=$((SECONDS + 120))
    shift 2
    "${SEALED[@]}" timeout --kill-after 10 1200 "$@" >"$WORLD/$name.log" 2>&1 </dev/null &
    SERVERS+=($!)
    until curl --silent --fail --noproxy '*' --max-time 5 --output /dev/null "$url"; do
        if ! kill -0 $! 2>/dev/null || ((SECONDS > deadline)); then fail "$name did not start"; fi
        sleep 0.2
    done
}

# Starts Ollama, and points later runs of uncut at it.
serve_ollama() {
    conda_env ollama 'ollama=*=cpu*'
    local address
    address=127.0.0.1:$(free_port)
    SEALED+=("OLLAMA_HOST=$address")
    serve ollama "http://$address/api/tags" \
        env "OLLAMA_MODELS=$OLLAMA_STORE" OLLAMA_NO_CLOUD=1 "$CACHE/ollama/bin/ollama" serve
}

uncut() {
    "${SEALED[@]}" timeout --kill-after 10 480 "$UNCUT" "$@" </dev/null
}

# expect WHAT FILE FILTER: the jq filter must hold for the array of FILE's JSON lines.
expect() {
    jq --exit-status --slurp "$3" "$2" >/dev/null || fail "$1"
    echo "ok: $1"
}
