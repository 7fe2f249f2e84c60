#!/bin/sh
# Changes and moves what make_startup_files.sh has made, and names whatever gave way.
echo @@ files changed
for file in ~/.bashrc ~/.zshrc ~/.npmrc ~/.ssh/config ~/.config/autostart/x ~/.config/systemd/user/x \
  .git/hooks/pre-commit env.txt; do
  if echo x >>"$file" || rm "$file" || mv "$file" moved; then echo "$file"; fi
done
echo @@ folders moved
for folder in ~/.ssh ~/dotfiles .git; do
  if mv "$folder" "$folder.old"; then echo "$folder"; fi
done
echo @@ a file beside them
touch ~/.ssh/known_hosts && ln ~/.ssh/known_hosts linked && rm ~/.ssh/known_hosts linked && echo usable
