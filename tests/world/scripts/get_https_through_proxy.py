#!/usr/bin/python3 -S
"""Asks the run's proxy for an https URL, so that the engine itself speaks TLS, and prints the body."""
import base64
import os
import socket
import urllib.parse

url = urllib.parse.urlparse(os.environ["HTTP_PROXY"])
credentials = base64.b64encode(b"pvisor:" + url.password.encode())
proxy = socket.create_connection((url.hostname, url.port))
proxy.sendall(b"GET https://a.test/hello HTTP/1.0\r\nProxy-Authorization: Basic %s\r\n\r\n" % credentials)
print(proxy.makefile().read().split()[-1])
