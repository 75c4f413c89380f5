// Keeps the rollout's panel current, or says that it cannot. Every page also works without this.
async function fetchPanel() {
  try {
    const reply = await fetch("rollout", { signal: AbortSignal.timeout(10000) });
    return new DOMParser().parseFromString(await reply.text(), "text/html").getElementById("rollout");
  } catch {
    return null;
  }
}

// Focus stays on its control. If that has gone it goes to the panel, so that no key press lands on another action.
function replacePanel(panel, fresh) {
  const { id, href } = document.activeElement;
  const focused = panel.contains(document.activeElement);
  fresh.querySelector("details")?.toggleAttribute("open", !!panel.querySelector("details[open]"));
  if (fresh.isEqualNode(panel)) return;
  panel.replaceWith(fresh);
  const same = document.getElementById(id) ?? [...fresh.querySelectorAll("a")].find((link) => link.href === href);
  if (focused) (same ?? fresh).focus({ preventScroll: true });
}

async function refresh() {
  if (!document.hidden) {
    const fresh = await fetchPanel();
    document.getElementById("stale").hidden = !!fresh;
    if (fresh) replacePanel(document.getElementById("rollout"), fresh);
  }
  setTimeout(refresh, 2000);
}

if (document.getElementById("rollout")) setTimeout(refresh, 2000);
