<!-- What the pointer resting on a name shows. -->
<script lang="ts">
  import type { Column, Stop } from '../../api/types';
  import { summarise } from '../lanes/summary';
  import SummaryText from '../lanes/SummaryText.svelte';
  import { askOrigin } from '../origin/question';
  import type { OpenSession } from '../session.svelte';

  interface Props {
    session: OpenSession;
    column: Column;
    stop: Stop;
    /** The line that the pointer is on. */
    writtenAt: { file: string; line: number };
  }
  const { session, column, stop, writtenAt }: Props = $props();
</script>

<div class="stack" role="tooltip">
  <p class="mono">
    <span class="tok-typeName">{column.type}</span>
    {column.expression} = <b class={{ reason: column.values[stop.thread] === null }}>{column.texts[stop.thread]}</b>
  </p>
  <div class="row muted">
    {session.who(stop.thread)}, before line {stop.line}
    <SummaryText summary={summarise(column, session.bases)} />
  </div>
  <div class="row">
    <button class="link" onclick={() => askOrigin(session, column.expression, { written_at: writtenAt })}>
      Where did this come from?
    </button>
    <button class="link" onclick={() => session.watch(column.expression)}>Watch</button>
  </div>
</div>

<style>
  .stack {
    gap: 4px;
    max-width: 460px;
    padding: 8px 10px;
    font: 11.5px var(--sans);
  }
  .row {
    gap: 14px;
  }
</style>
