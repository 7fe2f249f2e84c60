# shellcheck shell=sh
# What a preset's script may use.

# Prints each URL that it reads, and after it the user and the password that .netrc has for its host.
with_netrc() {
  while read -r url; do
    host=${url#*://}; host=${host%%[/:]*}
    echo "$url" "$(tr -s ' \t\r' '\n' <"${NETRC:-$HOME/.netrc}" | awk -v host="$host" '
      $0 == "machine" { getline; found = $0 == host } $0 == "default" { found = 0 }
      found && $0 == "login" { getline user } found && $0 == "password" { getline; print "Basic " user ":" $0; exit }')"
  done
}
