<!-- The session's breakpoints, each with its count over the grid and a way to its first match. -->
<script lang="ts">
  import type { Breakpoint } from '../../api/types';
  import { baseName, capitalised } from '../../lib/words';
  import Section from '../../ui/Section.svelte';
  import Tool from '../../ui/Tool.svelte';
  import { useSession } from '../session.svelte';

  const session = useSession();
  const { api, cursor } = session;
  const goToFirst = ({ file, line, first }: Breakpoint): void =>
    cursor.jump(() => api.locate({ file, line, ...first }));
</script>

<Section title="Breakpoints">
  <ul>
    {#each session.breakpoints as breakpoint (breakpoint.id || `${breakpoint.file}:${breakpoint.line}`)}
      {const { id, file, line, condition, threads, note, author, enabled, isUnsaved } = $derived(breakpoint)}
      <li>
        <div class="row">
          <input
            type="checkbox"
            checked={enabled}
            disabled={!session.info.can_mark || !id}
            aria-label="Stop at line {line}"
            onchange={() => session.save({ kind: 'breakpoint', file, line, id, to: { enabled: !enabled } })}
          />
          <button
            class="row grow"
            title="Set by {author}. Go to the first match in the grid."
            onclick={() => goToFirst(breakpoint)}
          >
            <span class="clip grow">{file === session.info.file ? 'line ' : `${baseName(file)}:`}{line}</span>
            {#if isUnsaved}
              <span class="muted">not saved yet</span>
            {:else}
              <span class={threads ? 'link' : 'muted'}>{session.matchesIn(threads)}</span>
            {/if}
          </button>
          {#if session.info.can_mark}
            <Tool
              small
              icon="edit"
              label="Edit the condition on line {line}"
              onclick={() => session.editBreakpoint(file, line, id)}
            />
            <Tool
              small
              icon="close"
              label="Remove the breakpoint on line {line}"
              onclick={() => session.removeBreakpoints({ file, line, id })}
            />
          {/if}
        </div>
        {#if condition}<div class="mono clip" title={condition}>
            <span class="tok-keyword">if</span>
            {condition}
          </div>{/if}
        {#if note}<p class="muted">{capitalised(note)}</p>{/if}
      </li>
    {/each}
  </ul>
  {#if !session.breakpoints.length}
    <p class="hint">
      {session.info.can_mark
        ? 'Click a line number for one. Right-click for a condition, which is counted over the whole grid.'
        : 'None.'}
    </p>
  {/if}
</Section>

<style>
  li {
    padding: 0 8px 6px 12px;
  }
  li > .row {
    gap: 2px;
  }
  button {
    height: 24px;
    margin: 0 4px;
  }
  p {
    font-size: 11.5px;
  }
</style>
