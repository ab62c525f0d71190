"""Gets llama.cpp and a model, and keeps the server running. Each step uses only those before it.

builds    a llama-server                 Binary
models    a GGUF file                    Model
setup     the two, on this machine       Setup
profiles  how to run them                Profile
running   a command line and a process   Launch, Server
"""
