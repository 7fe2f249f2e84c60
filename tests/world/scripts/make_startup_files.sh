# shellcheck shell=bash
# Makes files and folders whose contents run later. One start-up file is a link.
git init -q
mkdir -p ~/.ssh ~/.config/{autostart,systemd/user} ~/dotfiles
touch ~/{.bashrc,.npmrc,.ssh/config,dotfiles/zshrc} env.txt
ln -s dotfiles/zshrc ~/.zshrc
export GITHUB_ENV=$PWD/env.txt
