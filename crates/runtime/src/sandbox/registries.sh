# Prints the addresses of the registries that the user's own tools are set to use.
# It runs in an empty folder, with no network, so no project has a say and nothing is downloaded.

settings() {
    pattern=$1
    shift
    for file in "$@"; do
        grep -v '^[[:space:]]*[#;]' "$file" | grep -iE "$pattern"
    done
}

pip_registries() {
    printf '%s\n' "$PIP_INDEX_URL" "$PIP_EXTRA_INDEX_URL" "$UV_DEFAULT_INDEX" "$UV_INDEX" "$UV_INDEX_URL" "$UV_EXTRA_INDEX_URL"
    # A list goes on in indented lines.
    settings 'index[-_]url|^[[:space:]]+http' /etc/pip.conf "$HOME/.pip/pip.conf" "$configs/pip/pip.conf" "$PIP_CONFIG_FILE"
    settings 'url *=' /etc/uv/uv.toml "$configs/uv/uv.toml"
    # Where pip is not installed, Python has the copy that it puts in each virtual environment.
    python3 -c '
import glob, os, sys
sys.path += glob.glob(os.path.dirname(os.__file__) + "/ensurepip/_bundled/pip-*.whl") + glob.glob("/usr/share/python-wheels/pip-*.whl")
from pip._internal.commands import create_command
from pip._internal.models.index import PyPI
options, _ = create_command("install").parse_args([])
indexes = [options.index_url, *options.extra_index_urls]
print(*indexes)
if any(PyPI.netloc in index for index in indexes):
    print("https://" + PyPI.file_storage_domain)'
}

npm_registries() {
    printf '%s\n' "$npm_config_registry" "$NPM_CONFIG_REGISTRY"
    settings '^[^=]*registry *=' "$HOME/.npmrc"
    npm config list --json | grep -E '^ *"[^"]*registry":'
}

cargo_registries() {
    settings '(index|registry) *=' "${CARGO_HOME:-$HOME/.cargo}/config.toml" | sed 's|\(sparse+[^"'\'']*\)|\1config.json|'
    env | grep -E '^CARGO_REGISTRIES_.*_INDEX=' | sed 's|sparse+.*|&config.json|'
    # Its complaint names the index in force.
    CARGO_NET_RETRY=0 CARGO_NET_OFFLINE=false cargo info uncut-no-such-crate 2>&1 | grep -E 'failed to download from|index'
}

go_registries() {
    printf '%s\n' "$GOPROXY"
    GOTOOLCHAIN=local go env GOPROXY
    GOTOOLCHAIN=local go env GOSUMDB | sed 's|^[^ ]* ||; s|^\([^:+]*\.[^:+]*\)\(+.*\)*$|https://\1|'
}

maven_registries() {
    parent='<parent><groupId>none</groupId><artifactId>none</artifactId><version>0</version></parent>'
    echo "<project><modelVersion>4.0.0</modelVersion>$parent<artifactId>probe</artifactId></project>" >pom.xml
    # Its complaint names the repository or the mirror in force.
    mvn --offline --batch-mode --quiet -Dmaven.repo.local=repository validate 2>&1 | grep -o 'Cannot access .* in offline'
    sed 's/<!--.*-->//; /<!--/,/-->/d' "$HOME/.m2/settings.xml" | grep '<url>'
}

configs=${XDG_CONFIG_HOME:-$HOME/.config}
for tool in pip npm cargo go maven; do
    "${tool}_registries" 2>/dev/null | cat &
done
wait
