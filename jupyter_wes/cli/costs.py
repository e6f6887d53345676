"""`wes cost`."""

import click

from jupyter_wes.assistant import Assistant
from jupyter_wes.cli.printing import json_option, print_json, say, spending_json
from jupyter_wes.widgets.text import ledger_lines, spending_line


@click.command()
@click.option("--by", metavar="WHAT", help="List it by request, turn, conversation, model or day.")
@click.option("--here", is_flag=True, help="Only this workspace.")
@click.option("--csv", "csv_file", metavar="FILE", is_flag=False, flag_value="-", help="Export the list.")
@json_option
def cost(by: str | None, here: bool, csv_file: str | None, as_json: bool) -> None:
    """Show the ledger: what all your requests have cost."""
    assistant = Assistant()
    if csv_file:
        if csv_file in ("request", "turn", "conversation", "model", "day"):
            raise click.UsageError(f"--csv takes a file. Did you mean --by {csv_file} --csv?")
        if as_json:
            raise click.UsageError("Give --csv or --json, not both.")
        text = assistant.ledger(by or "request", this_workspace=here).to_csv(None if csv_file == "-" else csv_file)
        return click.echo(text.encode(), nl=False) if csv_file == "-" else None
    total, own = assistant.cost(this_workspace=here), assistant.cost(this_workspace=True)
    report = assistant.ledger(by, this_workspace=here) if by else None
    if as_json:
        rows = {"rows": report.rows} if report else {}
        return print_json({**spending_json(total), "workspace": spending_json(own), **rows})
    lines = [*ledger_lines(report), ""] if report else []
    lines += [] if here else [f"All workspaces: {spending_line(total)}"]
    return say("\n".join([*lines, f"This workspace: {spending_line(own)}"]))
