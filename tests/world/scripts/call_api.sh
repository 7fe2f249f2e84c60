#!/usr/bin/env bash
# Calls api.py with $TOKEN from each client, none of which is told whom to trust.
set -u
url=https://a.test/api/check
echo @@ curl; curl -sS --http1.1 -H "Authorization: Bearer $TOKEN" $url
echo @@ curl with HTTP/2; curl -sS -u "user:$TOKEN" -w '%{http_version}\n' $url
for client in urllib requests httpx; do echo "@@ $client"; call_api.py $client; done
echo @@ node
node -e "fetch('$url', {headers: {authorization: 'Bearer ' + process.env.TOKEN}}).then(r => r.text()).then(t => console.log(t.trim()))"
cat >Call.java <<END
import java.net.http.*;
class Call { public static void main(String[] none) throws Exception {
  var request = HttpRequest.newBuilder(java.net.URI.create("$url")).header("Authorization", "Bearer " + System.getenv("TOKEN"));
  System.out.print(HttpClient.newHttpClient().send(request.build(), HttpResponse.BodyHandlers.ofString()).body());
} }
END
echo @@ java; java Call.java
echo @@ go; go-probe $url
