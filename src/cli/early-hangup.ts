// SIGHUP asks the service to reload, but ends a process that is not yet listening for it. So this is loaded before any
// other code. A signal that comes so early can be ignored, because the settings have still to be read.

if (process.argv.includes("serve")) process.on("SIGHUP", () => {});
