// Runs in the binary before pkg's own start-up code, which crashes for a user with neither $HOME nor a line in /etc/passwd.
try {
  require("node:os").homedir();
} catch {
  // Nothing can be written under it, so whatever needs a home fails with its own advice.
  process.env.HOME = "/dev/null";
}
