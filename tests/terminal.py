"""Driving the interactive view without a terminal."""

import asyncio

from ldpnet.store.folder import RunFolder
from ldpnet.store.follow import Follower
from ldpnet.store.replay import Replay
from ldpnet.views.terminal import app
from ldpnet.views.terminal.following import Following
from ldpnet.views.terminal.playhead import Playhead


def paused(path, start=0, stop=None, **filters):
    head = Playhead(Replay(path, **filters), path, None, start, stop)
    head.go_to(start)
    return head


def screens(view, *presses, size=(80, 24)):
    """The text on the screen after each group of keys."""

    async def drive():
        seen = []
        async with view.run_test(size=size) as pilot:
            for keys in presses:
                await pilot.press(*keys.split())
                await pilot.pause()
                seen.append("\n".join(strip.text for strip in view.screen._compositor.render_strips()))
        return seen

    return asyncio.run(drive())


def watched(folder):
    return app.View(Following(Follower(RunFolder.open(folder))))
