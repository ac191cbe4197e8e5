<!-- One thread at one place of a finding: its source, and its values there. -->
<script lang="ts">
  import type { FindingPlace } from '../../api/types';
  import Code from '../../editor/Code.svelte';
  import { resource } from '../../lib/resource.svelte';
  import { range } from '../../lib/shape';
  import { capitalised } from '../../lib/words';
  import Await from '../../ui/Await.svelte';
  import { lanesOf } from '../lanes/columns';
  import Value from '../lanes/Value.svelte';
  import { userFrameOf } from '../moments';
  import { useSession } from '../session.svelte';
  import { accessesIn } from '../source/reading';

  const { place, isCurrent }: { place: FindingPlace; isCurrent: boolean } = $props();
  const session = useSession();
  const [moment, file, line] = $derived([place.moment, place.file, place.line]);

  const side = resource(async () => {
    const [lines, stop] = await Promise.all([session.load(file), session.api.focus({ moment })]);
    const accesses = accessesIn(lines[line - 1] ?? '');
    const table = await session.api.evaluate({
      moment: stop.moment,
      frame: userFrameOf(stop),
      variables: true,
      expressions: accesses,
      max_scalars: 4,
    });
    // The table is from before the line, so what a write stored is asked of the step itself.
    const made = await session.api.origin({ moment }).catch(() => undefined);
    return {
      stored: /write|update|stored/.test(place.label) && made?.value != null ? made : undefined,
      lines,
      thread: stop.thread,
      ...lanesOf(table, undefined, { watches: [], accesses, expanded: {} }, session.bases),
    };
  });
</script>

<article class={['card fill', { isCurrent }]} aria-label="{place.label} on line {line}">
  <button class="item" aria-current={isCurrent} onclick={() => session.cursor.focus({ moment })}>
    <b>{capitalised(place.label)}</b><span class="muted clip grow">{session.who(place.thread, place.block)}</span>
    <span class="link">{isCurrent ? 'The cursor is here' : 'Go there'}</span>
  </button>
  <Await of={side}>
    {#snippet children({ stored, lines, thread, columns })}
      <!-- svelte-ignore a11y_no_noninteractive_tabindex (The keyboard must be able to scroll it.) -->
      <div class="scroll" tabindex="0">
        {#each range(Math.max(1, line - 2), Math.min(lines.length, line + 1) + 1) as number (number)}
          <div class={['line clip', { isCurrent: number === line }]}>
            <span class="mono muted">{number}</span><Code isPython={session.isPython} text={lines[number - 1] ?? ''} />
          </div>
        {/each}
        <ul class="mono">
          {#if stored}<li><b class="clip">stores {stored.name}</b><Value cell={stored} /></li>{/if}
          {#each columns as column (column.key)}<li>
              <span class="clip">{column.data.expression}</span><Value cell={column.cell(thread)} />
            </li>{/each}
        </ul>
      </div>
    {/snippet}
  </Await>
</article>

<style>
  .isCurrent {
    border-color: var(--mark);
  }
  .item {
    flex: none;
    height: 30px;
    border-bottom: 1px solid var(--border);
    white-space: nowrap;
  }
  b {
    font-weight: 600;
  }
  .line > span {
    display: inline-block;
    width: 36px;
    margin-right: 10px;
    text-align: right;
  }
  .isCurrent {
    background: var(--error-soft);
  }
  ul {
    display: grid;
    grid-template-columns: repeat(auto-fill, minmax(200px, 1fr));
    column-gap: 16px;
    padding: 4px 4px 4px 12px;
    border-top: 1px solid var(--border);
  }
  li {
    display: flex;
    align-items: center;
    gap: 8px;
  }
  li > span {
    flex: 0 0 auto;
    max-width: 55%;
  }
</style>
