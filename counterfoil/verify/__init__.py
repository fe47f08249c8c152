"""The trust decision. Nothing here touches a disk, a network or a clock.

Read it in the order in which evidence passes through it:

1. `checker`: is this receipt well formed, and signed by someone allowed to say it? (`trust`)
2. `anchors`: does a log vouch that nothing was left out? (`merkle`, `checkpoint`)
3. `status`: the checks that need every record: chains, required logs, unsigned evidence.
4. `verdict`: the state of one task (`standing`, `attempts`, `disputes`, `obligations`).
5. `judge`: all tasks, the false completion rate (`rates`), the `findings` and the exit status
   (`outcome`), as a `report`.

Rule numbers such as V3 are those of docs/profile.md.
"""
