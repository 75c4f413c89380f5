// Keeps the rollout's panel current. Every page also works without this.
setInterval(async () => {
  const panel = document.getElementById("rollout");
  const inUse = () => panel.contains(document.activeElement) || panel.querySelector("details[open]");
  if (!panel || document.hidden || inUse()) return;
  const reply = await fetch("rollout");
  const fresh = new DOMParser().parseFromString(await reply.text(), "text/html").getElementById("rollout");
  if (fresh && !inUse() && !fresh.isEqualNode(panel)) panel.replaceWith(fresh);
}, 2000);
