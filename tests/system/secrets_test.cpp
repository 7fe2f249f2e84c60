#include "fixture.hpp"

namespace pvisor {

/// Scripts have the real $TOKEN, whose value says madeUp, and `call`, which sends it with curl.
class SecretsTest : public SystemTest {
 protected:
  void SetUp() override {
    SystemTest::SetUp();
    preamble_ = R"(source api_token.sh; RUN='pvisor run --secret TOKEN@a.test'
      echo 'exec curl -sS -H "Authorization: Bearer $TOKEN" "$@"' >call; chmod +x call
      )";
  }
};

TEST_P(EveryDriver, UsesATokenThatTheWorkloadDoesNotHold) {
  const Results shown = results(R"(source api_token.sh
    $RUN --secret TOKEN@a.test sh -c 'for version in http1.1 http2; do
        echo @@ $version; curl -sS --$version -H "Authorization: Bearer $TOKEN" https://a.test/api/check; done
      echo @@ token; echo $TOKEN; echo @@ all; cat /proc/[0-9]*/environ 2>/dev/null | tr "\0" "\n"'
    echo @@ record; grep -rl madeUp ~/.local/state || true)");
  EXPECT_EQ(shown["http1.1"], "valid\n");
  EXPECT_EQ(shown["http2"], "valid\n");
  EXPECT_THAT(shown["token"], MatchesRegex("ghp_[A-Za-z0-9]{37}\n"));
  EXPECT_THAT(shown["all"], AllOf(HasSubstr("TOKEN=ghp_"), Not(HasSubstr("madeUp"))));
  EXPECT_EQ(shown["record"], "");
  EXPECT_EQ(record()["tls_terminated"], Json::array({"a.test:443"}));
}

TEST_P(EveryDriver, ClonesWithATokenAndCannotPush) {
  const Results shown = results(R"(source api_token.sh; url=https://a.test/api/git/repo.git
    $RUN --secret TOKEN@a.test --allow "GET $url/**" --allow "POST $url/git-upload-pack" sh -c "
      git clone -q $url app; echo @@ file; cat app/file
      git -C app -c user.name=a -c user.email=a@a.test commit -q --allow-empty -m second
      echo @@ push; git -C app push origin HEAD:refs/heads/pushed 2>&1 || true"
    echo @@ branches; git -C $WORLD/www/repo.git branch --list pushed)");
  EXPECT_EQ(shown["file"], "contents\n");
  EXPECT_THAT(shown["push"], HasSubstr("403"));
  EXPECT_EQ(shown["branches"], "");
}

TEST_P(HostDrivers, ClientsTrustTheRunsAuthorityUnasked) {
  const Results shown = results("source api_token.sh; $RUN --secret TOKEN@a.test call_api.sh");
  for (const char* client : {"curl", "urllib", "requests", "httpx", "node", "java", "go"})
    EXPECT_EQ(shown[client], "valid\n") << client;
  EXPECT_EQ(shown["curl with HTTP/2"], "valid\n2\n");
}

TEST_F(SecretsTest, NodeGetsOnlyTheRunsAuthorityAndTheUsersExtraOnes) {
  const Results shown =
      results(R"sh(source api_token.sh; export SSL_CERT_FILE=/etc/ssl/certs/ca-certificates.crt
    count() { $RUN --secret TOKEN@a.test sh -c 'grep -c BEGIN "$NODE_EXTRA_CA_CERTS"'; }
    echo "@@ with one"; count
    echo "@@ with none"; (unset NODE_EXTRA_CA_CERTS; count)
    echo "@@ another host"
    $RUN --secret TOKEN@a.test --allow b.test node -e 'fetch("https://b.test/hello").then(r => console.log(r.status))')sh");
  EXPECT_EQ(shown["with one"], "2\n");
  EXPECT_EQ(shown["with none"], "1\n");
  EXPECT_EQ(shown["another host"], "200\n");
}

TEST_F(SecretsTest, AddsToTheVariablesThatEnvGives) {
  const Results shown = results(R"sh(source api_token.sh; RUN="$RUN --secret TOKEN@a.test"
    openssl req -x509 -newkey ed25519 -nodes -subj /CN=Company -keyout key.pem -out company.pem 2>/dev/null
    for name in NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE; do
      echo "@@ $name"; $RUN --env $name=company.pem sh -c "grep -cF -e '$(sed -n 2p company.pem)' \$$name"
    done
    echo "@@ java"; $RUN --env JAVA_TOOL_OPTIONS=-Xmx1g printenv JAVA_TOOL_OPTIONS
    echo "@@ git"
    $RUN --env GIT_CONFIG_COUNT=1 --env GIT_CONFIG_KEY_0=user.name --env GIT_CONFIG_VALUE_0=Given \
      sh -c 'git config user.name; git config --get-urlmatch credential.helper https://a.test | wc -l')sh");
  EXPECT_EQ(shown["NODE_EXTRA_CA_CERTS"], "1\n");
  EXPECT_EQ(shown["REQUESTS_CA_BUNDLE"], "1\n");
  EXPECT_THAT(shown["java"], StartsWith("-Xmx1g \"-Djavax.net.ssl.trustStore="));
  EXPECT_EQ(shown["git"], "Given\n1\n");
}

TEST_F(SecretsTest, CarriesATwoWayGrpcStreamWithItsTrailers) {
  const std::string echo = "Bearer " + lines_of(out("$RUN printenv TOKEN")).at(0);
  EXPECT_THAT(lines_of(out("$RUN,a.test:8444 call_api.py grpc")),
              ElementsAre("one valid " + echo, "two valid " + echo, echo));
}

TEST_F(SecretsTest, CarriesAWebSocket) {
  const std::string echo = "Bearer " + lines_of(out("$RUN printenv TOKEN")).at(0);
  EXPECT_THAT(lines_of(out("$RUN,a.test:8445 call_api.py websocket")),
              ElementsAre("one valid " + echo, "two valid " + echo));
}

TEST_F(SecretsTest, AnEchoShowsThePlaceholder) {
  const std::string echo = "Bearer " + lines_of(out("$RUN printenv TOKEN")).at(0);
  for (const std::string version : {"--http1.1", "--http2"}) {
    for (const char* form : {"whole", "split", "gzip"}) {
      EXPECT_THAT(out("$RUN ./call -i --compressed " + version + " https://a.test/api/echo/" + form),
                  AllOf(HasLines(2, HasSubstr(echo)), Not(HasSubstr("madeUp"))))
          << version << ' ' << form;
    }
    EXPECT_THAT(out("$RUN ./call -i " + version + " https://a.test/api/echo/br"),
                AllOf(HasSubstr("502"), Not(HasSubstr("madeUp"))));
  }
  EXPECT_EQ(
      out(R"($RUN sh -c 'curl -sS -u "user:$TOKEN" https://a.test/api/echo/split' | cut -c7- | base64 -d)"),
      "user:" + echo.substr(7));
}

TEST_F(SecretsTest, RangesOfAStoredEchoShowThePlaceholder) {
  const std::string text = "before " + lines_of(out("$RUN printenv TOKEN")).at(0) + " after";
  for (const std::string version : {"--http1.1", "--http2"}) {
    const Results shown =
        results("export version=" + version + R"(; printf "before $TOKEN after" >$WORLD/www/stored
      $RUN sh -c 'for range in 0-9 10-19 20-29 30- -12 60-; do
        echo @@ $range; curl -sS $version -r $range -w " %{http_code}\n" https://a.test/stored; done')");
    for (const std::size_t at : {0U, 10U, 20U})
      EXPECT_EQ(shown[std::to_string(at) + "-" + std::to_string(at + 9)], text.substr(at, 10) + " 206\n");
    EXPECT_EQ(shown["30-"], text.substr(30) + " 206\n");
    EXPECT_EQ(shown["-12"], text.substr(text.size() - 12) + " 206\n");
    EXPECT_EQ(shown["60-"], " 416\n");
  }
}

TEST_F(SecretsTest, RefusesAnotherCredential) {
  for (const std::string option : {"-H 'Authorization: Bearer ghp_other'", "-u user:other",
                                   "-H X.Api_Key:other", "-b session=other", "-G -d access_token=other"})
    EXPECT_THAT(out("$RUN curl -sS " + option + " https://a.test/api/check; cat $WORLD/log/api"),
                AllOf(HasSubstr("foreign-credential"), Not(HasSubstr("GET /api"))))
        << option;
}

TEST_F(SecretsTest, RefusesAPlaceholderInTheWrongPlace) {
  const Results shown = results(R"(
    echo @@ host; $RUN --allow 'GET https://b.test/**' ./call https://b.test/api/check
    echo @@ no TLS; $RUN,a.test:80 ./call http://a.test/api/check
    echo @@ path; $RUN sh -c 'curl -sS https://a.test/api/$TOKEN'
    echo @@ other Host; $RUN ./call -H 'Host: b.test' https://a.test/api/check
    echo @@ sent; cat $WORLD/log/api)");
  EXPECT_THAT(shown["host"], AllOf(HasSubstr("secret-misplaced"), HasSubstr("--secret TOKEN@b.test")));
  EXPECT_THAT(shown["no TLS"], HasSubstr("use https"));
  EXPECT_THAT(shown["path"], HasSubstr("secret-misplaced"));
  EXPECT_THAT(shown["other Host"], HasSubstr("name-mismatch"));
  EXPECT_EQ(shown["sent"], "");
}

TEST_F(SecretsTest, LeavesOtherHostsAlone) {
  EXPECT_EQ(out("$RUN --allow b.test ./call --cacert $WORLD/tls/ca.pem https://b.test/api/check"),
            "invalid\n");
}

TEST_F(SecretsTest, ReadsAHiddenFileAgain) {
  const Results shown =
      results(R"(printf 'ghp_madeUpButExpired0123456789\r\n' >~/token; real=$TOKEN; unset TOKEN
    printf '%s\n' '[[secrets]]' 'env = "TOKEN"' 'hosts = ["a.test"]' 'from = { file = "~/token" }' 'refresh = "100ms"' >~/config.toml
    (await test -e used; echo $real >~/token) &
    pvisor run --config ~/config.toml sh -c 'echo @@ file; cat ~/token 2>&1; echo; echo @@ first; ./call https://a.test/api/check; touch used
      echo @@ later; for i in $(seq 300); do ./call -f https://a.test/api/check 2>/dev/null && break; sleep 0.1; done
      echo @@ file later; cat ~/token 2>&1 || true')");
  EXPECT_THAT(shown["file"] + shown["file later"], Not(HasSubstr("madeUp")));
  EXPECT_EQ(shown["first"], "invalid\n");
  EXPECT_EQ(shown["later"], "valid\n");
}

TEST_F(SecretsTest, PutsACommandsOutputInTheQuery) {
  EXPECT_EQ(out(R"(printf '%s\n' '[[secrets]]' 'env = "KEY"' 'hosts = ["a.test"]' 'in = ["query:key"]' \
      'from = { command = ["printenv", "TOKEN"] }' >~/config.toml
    pvisor run --config ~/config.toml sh -c 'curl -sS https://a.test/api/check?key=$KEY; env | grep -c madeUp || true')"),
            "valid\n0\n");
}

TEST_F(SecretsTest, ErrorsGiveTheNextStep) {
  EXPECT_THAT(sh("TOKEN= $RUN true").err, HasSubstr("the variable TOKEN is not set"));
  EXPECT_THAT(sh("pvisor run --secret TOKEN=$TOKEN true").err,
              AllOf(HasSubstr("NAME@HOST"), Not(HasSubstr("madeUp"))));
  EXPECT_THAT(sh("$RUN ./call --cacert $WORLD/tls/ca.pem https://a.test/api/check").err,
              HasSubstr("refused pvisor's certificate"));
  EXPECT_THAT(sh("pvisor run --gateway capture true").err, HasSubstr("nothing to capture"));
}

TEST_F(SecretsTest, SendsNothingToAnUpstreamWithABadCertificate) {
  EXPECT_THAT(out("env -i HOME=$HOME PATH=$PATH TOKEN=$TOKEN $RUN ./call https://a.test/api/check; cat "
                  "$WORLD/log/api"),
              AllOf(HasSubstr("its certificate was refused"), Not(HasSubstr("GET /api"))));
  EXPECT_THAT(out("$RUN,x.a.test ./call https://x.a.test/api/check; cat $WORLD/log/api"),
              AllOf(HasSubstr("hostname mismatch"), Not(HasSubstr("GET /api"))));
}

TEST_F(SecretsTest, ARepositoryCannotDefineOne) {
  EXPECT_THAT(
      sh(R"(mkdir .pvisor; printf '[[secrets]]\nenv = "TOKEN"\n' >.pvisor/policy.toml; pvisor run true)").err,
      HasSubstr("cannot define a secret"));
}

TEST_F(SecretsTest, WorksThroughTheExplicitProxy) {
  EXPECT_EQ(out("$RUN --overlaynet proxy ./call https://a.test/api/check"), "valid\n");
}

TEST_F(SecretsTest, WorksBehindAParentProxy) {
  const Results shown = results(R"(printf 'Port 3129\nListen 127.0.0.1\nLogLevel Connect\n' >proxy.conf
    tinyproxy -d -c proxy.conf >proxy.log & await listening 3129
    echo @@ reply; HTTPS_PROXY=http://127.0.0.1:3129 $RUN ./call https://a.test/api/check
    kill $!; wait $! || true; echo @@ log; cat proxy.log)");
  EXPECT_EQ(shown["reply"], "valid\n");
  EXPECT_THAT(shown["log"], HasSubstr("CONNECT a.test:443"));
}

TEST_F(SecretsTest, IsInNoPacketCapture) {
  EXPECT_EQ(out("$RUN --pcap ~/run.pcap ./call https://a.test/api/check; test -s ~/run.pcap; grep -c madeUp "
                "~/run.pcap || true"),
            "valid\n0\n");
}

TEST_F(SecretsTest, RequestRulesNarrowItsHost) {
  EXPECT_THAT(out("$RUN --allow 'GET https://a.test/hello' ./call -X DELETE https://a.test/api/check; cat "
                  "$WORLD/log/api"),
              AllOf(HasSubstr("request-not-allowed"), Not(HasSubstr("madeUp"))));
}

TEST_F(SecretsTest, StreamsTwoGigabytesEachWayInLittleMemory) {
  for (const std::string version : {"--http1.1", "--http2"}) {
    const Results shown = results("version=" + version + R"sh(; start_daemon; truncate -s 2G large
      $RUN sh -c "echo @@ down; ./call $version -o /dev/null -w '%{size_download}\n' https://a.test/zeros/2147483648
        echo @@ up; ./call $version -T large https://a.test/sink; echo; touch sent; while test -e sent; do sleep 0.05; done" &
      until test -e sent || ! kill -0 $!; do sleep 0.1; done
      echo @@ peak; awk '/VmHWM/ {print $2}' /proc/$(engine)/status; rm sent; wait $!; kill $daemon)sh");
    EXPECT_EQ(shown["down"], "2147483648\n");
    EXPECT_THAT(shown["up"], HasSubstr("\"size\": 2147483648"));
    EXPECT_LT(std::stoi(shown["peak"]), 32 * 1024) << version;
  }
}

TEST_F(SecretsTest, NpmInstallsFromAPrivateRegistryAndCannotPublish) {
  const Results shown = results(R"sh(
    printf '%s\n' registry=https://a.test/api/files/npm/ //a.test/api/files/npm/:_authToken=$TOKEN >~/.npmrc; unset TOKEN
    echo '{"name": "mine", "version": "1.0.0"}' >package.json
    pvisor run --preset npm:read sh -c 'npm install --silent --no-audit greeting; echo @@ installed; node -e "require(\"greeting\")"
      echo @@ config; cat ~/.npmrc; env
      echo @@ publish; npm publish --//a.test/api/files/npm/:_authToken=other 2>&1 || true'
    echo @@ sent; cat $WORLD/log/api)sh");
  EXPECT_EQ(shown["installed"], "installed\n");
  EXPECT_THAT(shown["config"], Not(HasSubstr("madeUp")));
  EXPECT_THAT(shown["publish"], HasSubstr("403"));
  EXPECT_THAT(shown["sent"], Not(HasSubstr("PUT")));
}

TEST_F(SecretsTest, PipFetchesFromAPrivateIndex) {
  const Results shown =
      results(R"(export PIP_INDEX_URL=https://user:$TOKEN@a.test/api/files/simple/; unset TOKEN
    pvisor run --preset pip:read sh -c 'python3 -m pip download -q greeting; echo @@ files; ls; echo @@ variables; env')");
  EXPECT_THAT(shown["files"], HasSubstr("greeting-1.0"));
  EXPECT_THAT(shown["variables"], Not(HasSubstr("madeUp")));
}

TEST_F(SecretsTest, CargoReadSendsItsRegistrysToken) {
  EXPECT_EQ(out(R"(mkdir ~/.cargo; export CARGO_HOME=~/.cargo
    printf '[registries.own]\nindex = "sparse+https://a.test/api/"\n' >~/.cargo/config.toml
    printf '[registries.own]\r\ntoken = "Bearer %s"\r\n' $TOKEN >~/.cargo/credentials.toml; unset TOKEN
    pvisor run --preset cargo:read sh -c 'curl -sS https://a.test/api/check; curl -so /dev/null -w "%{http_code}\n" -X PUT https://a.test/api/check
      (env; cat ~/.cargo/*.toml) | grep -c madeUp || true')"),
            "valid\n403\n0\n");
}

TEST_F(SecretsTest, GoFetchesFromAPrivateProxy) {
  EXPECT_THAT(out(R"(echo "machine a.test login user password $TOKEN" >~/.netrc; unset TOKEN
    export GOPROXY=https://a.test/api/files/go GONOSUMDB=a.test GOFLAGS=-modcacherw
    pvisor run --preset go:read go mod download -json a.test/greeting@v1.0.0)"),
              HasSubstr("\"Sum\""));
}

}  // namespace pvisor
