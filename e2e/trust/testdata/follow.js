// Usage: node follow.js URL DIR. Updates the trust in DIR with tuf-js, and prints the manifest after fetching its bundles.
const fs = require("node:fs");
const { Updater } = require("tuf-js");

async function main(url, dir) {
  const updater = new Updater({ metadataBaseUrl: url, targetBaseUrl: url + "/targets", metadataDir: dir, targetDir: dir });
  await updater.refresh();
  const fetch = async (name) => fs.readFileSync(await updater.downloadTarget(await updater.getTargetInfo(name)));
  const manifest = JSON.parse(await fetch("manifest.json"));
  await fetch(manifest.current.groups.default.timeline[0].bundle + ".tar");
  const root = JSON.parse(fs.readFileSync(dir + "/root.json")).signed.version;
  console.log(`release ${manifest.version} under root ${root}`);
}

main(...process.argv.slice(2)).catch((error) => {
  console.error(error.message);
  process.exit(1);
});
