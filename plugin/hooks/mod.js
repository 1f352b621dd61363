// Shows what planexec writes on the session's board (planexec/board.py), and has a button for /planexec:handoff.

const POLL_MILLISECONDS = 400

const shown = { offer: "", status: "", notice: "" }
let board = { session: "", prefix: "" }

async function read($, line) {
  const session = await $.session.id()
  if (session !== board.session) {
    board = { session, prefix: "" }
    const stdin = JSON.stringify({ hook_event_name: "Mod", session_id: session })
    const { stdout } = await $.process.run(["planexec-hook", "Mod", "--plugin"], { stdin })
    board.prefix = JSON.parse(stdout).prefix
  }
  const file = `${board.prefix}.${line}`
  return board.prefix && (await $.fs.exists(file)) ? $.fs.read(file) : ""
}

async function refresh($) {
  const before = { ...shown }
  for (const line of Object.keys(shown)) shown[line] = await read($, line)

  if (shown.offer !== before.offer) $.ui.invalidate("ui.render")
  if (shown.status !== before.status) $.ui.status(shown.status || undefined)
  if (shown.notice !== before.notice) {
    for (const line of shown.notice.split("\n").filter(Boolean)) $.ui.log(line)
  }
}

export function register(on) {
  on("session.start", async ($, event, next) => {
    if (!(await $.env.get("PLANEXEC_INSIDE_RUN"))) {
      await $.env.set("PLANEXEC_MOD", "1")
      $.clock.every(POLL_MILLISECONDS, () => refresh($))
    }
    return next(event)
  })

  on("ui.render", { component: "AbovePrompt" }, async ($, event, next) => {
    if (!shown.offer || event.props.isWorking) return next(event)
    const { Button } = $.ui.resolve(event)
    const onPress = () => $.command.run({ command: "planexec:handoff" })
    return h(Button, { key: "handoff", label: shown.offer, hotkey: "1", plain: true, onPress })
  })
}
