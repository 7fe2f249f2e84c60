#!/bin/bash
# use_tool.sh TOOL FOLDER [offline]: installs the package `greeting` afresh in FOLDER, and runs it.
set -e
rm -rf "$2"
mkdir "$2"
cd "$2"
offline=${3:+--offline}
case $1 in
  npm | pnpm | pnpm-10)
    echo '{"dependencies": {"greeting": "1.0.0"}}' >package.json
    [[ $1 == npm ]] && program=(npm --no-audit) || program=(pnpm.sh "$1")
    "${program[@]}" install --silent ${offline:+"$offline"} >&2
    node node_modules/greeting
    ;;
  pip)
    /usr/bin/python3 -m pip install -q --disable-pip-version-check --target . -i https://a.test/simple greeting
    python3 greeting.py
    ;;
  uv)
    "$WORLD/uv/bin/uv" pip install -q ${offline:+"$offline"} --python /usr/bin/python3 --target . -i https://a.test/simple greeting
    python3 greeting.py
    ;;
  go)
    printf 'module example\nrequire a.test/greeting v1.0.0\n' >go.mod
    printf 'package main\nimport "a.test/greeting"\nfunc main() { println(greeting.Text) }\n' >main.go
    GOPROXY=$([[ $offline ]] && echo off || echo https://a.test/go) GOSUMDB=off CGO_ENABLED=0 go build -mod=mod -buildvcs=false 2>log || cat log >&2
    ./example 2>&1
    ;;
  cargo)
    mkdir src
    printf '[package]\nname = "example"\nversion = "0.1.0"\n[dependencies]\ngreeting = "1"\n' >Cargo.toml
    echo 'fn main() { println!("{}", greeting::TEXT); }' >src/main.rs
    RUSTC=/usr/bin/rustc /usr/bin/cargo run -q ${offline:+"$offline"}
    ;;
  gradle)
    export GRADLE_USER_HOME=${GRADLE_USER_HOME:-$HOME/.gradle} # Java would go by the account's home, which all tests share.
    touch settings.gradle
    cat >build.gradle <<'END'
repositories { maven { url 'http://a.test/maven' } }
configurations { wanted }
dependencies { wanted 'test:greeting:1.0' }
task greet { doLast { print zipTree(configurations.wanted.singleFile).singleFile.text } }
END
    JAVA_OPTS='-XX:TieredStopAtLevel=1 -XX:+UseSerialGC' /usr/bin/gradle -q "${DAEMON:---no-daemon}" ${offline:+"$offline"} greet 2>log || cat log >&2
    ;;
  git)
    git clone -q https://a.test/repo.git
    sed s/contents/installed/ repo/file
    ;;
esac
