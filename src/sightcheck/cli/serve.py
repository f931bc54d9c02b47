"""`sightcheck serve`."""

import os
import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Option

from sightcheck.cli import dataset as shared
from sightcheck.cli.options import JudgeOptions, with_judge_options


@with_judge_options
def serve(
    options: JudgeOptions,
    port: Annotated[int, Option(min=0, max=65535, help="The port to listen on.")] = 8400,
    host: Annotated[str, Option(help="Any address but loopback needs SIGHTCHECK_TOKEN.")] = "127.0.0.1",
    weights: shared.Weights = None,
    threshold: shared.Threshold = None,
    reject_below: shared.RejectBelow = None,
    gpu_memory: Annotated[float | None, Option(metavar="GIB", help="Most memory on each GPU.")] = None,
    allow_folder: Annotated[
        list[Path] | None, Option(help="Clients may name files here. Repeatable.")
    ] = None,
    max_request_mb: Annotated[int, Option(min=1, help="The largest request, in MiB.")] = 512,
    queue: Annotated[int, Option(min=1, help="Most samples waiting; further requests get 429.")] = 1024,
    video_fps: Annotated[float | None, Option(help="The frame rate of clips sent to /compute.")] = None,
    log_to: Annotated[Path | None, Option(help="Keep some rollouts in this folder, as a dataset.")] = None,
    log_share: Annotated[float, Option(help="The share of groups to keep.")] = 0.02,
) -> None:
    """Serve verdicts and rewards over HTTP. For several GPUs, list them: --device cuda:0,cuda:1."""
    from sightcheck.rollouts.wire import TOKEN_VARIABLE
    from sightcheck.serve.app import create_server, listen
    from sightcheck.serve.devices import cap_memory, warm_up
    from sightcheck.serve.settings import ServerSettings

    settings = ServerSettings(
        host=host,
        port=port,
        token=os.environ.get(TOKEN_VARIABLE, "").strip(),
        folders=allow_folder or (),
        max_request_bytes=max_request_mb << 20,
        queue=queue,
        video_fps=video_fps,
        log_to=log_to,
        log_share=log_share,
    )
    devices = [name.strip() or None for name in (options.device or "").split(",")]
    if gpu_memory is not None:
        cap_memory(devices, gpu_memory)
    formula = weights, threshold, reject_below
    judges = [shared.load_judge(replace(options, device=name), *formula) for name in devices]
    server = create_server(judges, settings)
    with listen(settings) as listener:
        for judge in judges:
            warm_up(judge)
        url = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        print(f"Serving judge {judges[0].fingerprint} ({judges[0].model.name}) at {url}", file=sys.stderr)
        server.run([listener])
