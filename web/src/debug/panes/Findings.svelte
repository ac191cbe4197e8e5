<!-- What the checks found. The one at the cursor is open, with its places and what to try. -->
<script lang="ts">
  import { untrack } from 'svelte';
  import { router } from '../../lib/router.svelte';
  import { capitalised, compact } from '../../lib/words';
  import Icon from '../../ui/Icon.svelte';
  import Prose from '../../ui/Prose.svelte';
  import Section from '../../ui/Section.svelte';
  import { isAt, linesOf, titleOf } from '../findings';
  import { askOperands } from '../origin/question';
  import { useSession } from '../session.svelte';
  import NoFindings from './NoFindings.svelte';

  const session = useSession();
  const { cursor } = session;
  const { findings, buffers } = $derived(session.info);

  $effect(() => {
    const isHere = (index: number): boolean =>
      findings[index]?.places.some((place) => isAt(place, cursor.view?.stop)) ?? false;
    const here = findings.findIndex((_, index) => isHere(index));
    if (here >= 0 && !isHere(untrack(() => session.finding))) session.finding = here;
  });

  function choose(index: number): void {
    session.finding = index;
    const [place] = findings[index]?.places ?? [];
    if (place) cursor.focus({ moment: place.moment });
  }
</script>

<Section title="Findings" detail={findings.length > 1 ? String(findings.length) : ''}>
  <ul>
    {#each findings as finding, index (index)}
      {const isOpen = $derived(index === session.finding)}
      {const [first] = $derived(finding.places)}
      {const spansBlocks = $derived(finding.places.some(({ block }) => String(block) !== String(first?.block)))}
      <li class={['card', { isOpen }]}>
        <button class="item title" aria-expanded={isOpen} onclick={() => choose(index)}>
          <span class={['row', finding.severity]}>
            <Icon name={finding.severity} size={14} /><b>{titleOf(finding)}</b>
          </span>
          <span class="muted clip grow">{isOpen ? '' : linesOf(finding)}</span>
          {#if finding.count > 1}<span class="muted" title="It happened {finding.count} times">
              ×{compact(finding.count)}
            </span>{/if}
        </button>
        {#if isOpen}
          <p><Prose text={finding.message} /></p>
          <div>
            {#each finding.places as place, at (at)}
              <button
                class="item place"
                aria-current={isAt(place, cursor.view?.stop)}
                title="{place.file}:{place.line}, {place.who}"
                onclick={() => cursor.focus({ moment: place.moment })}
              >
                <b>{place.label}</b><span class="muted grow">
                  {session.who(place.thread, spansBlocks ? place.block : undefined)}
                </span><span class="link">
                  line {place.line}
                </span>
              </button>
            {/each}
          </div>
          <p class="muted"><Prose text={capitalised(finding.help)} /></p>
          <div class="actions">
            {#if finding.is_between_launches}
              <a class="button" href="sessions/{session.info.id}/program">See the program</a>
            {:else if finding.places.length > 1}
              <button class="button" onclick={() => router.set({ tab: 'sides' })}>
                <Icon name="columns" size={13} />Both sides
              </button>
            {:else if first}
              <button class="button" onclick={() => askOperands(session, first.moment, titleOf(finding))}>
                <Icon name="origin" size={13} />Trace its inputs
              </button>
            {/if}
            {#each buffers.filter(({ name }) => name === finding.buffer) as { name } (name)}
              <button class="button" onclick={() => session.showMemory(name)}>
                <span class="clip">Show <code>{name}</code></span>
              </button>
            {/each}
          </div>
        {/if}
      </li>
    {/each}
  </ul>
  {#if !findings.length}<NoFindings />{/if}
</Section>

<style>
  ul:has(li) {
    display: flex;
    flex-direction: column;
    gap: 6px;
    padding: 0 8px 10px;
  }
  li {
    display: flex;
    flex-direction: column;
    gap: 6px;
    border-radius: 6px;
    font-size: 12px;
  }
  .isOpen {
    border-color: var(--border-strong);
  }
  .item,
  p,
  .actions {
    padding: 0 9px;
    overflow-wrap: anywhere;
  }
  .title {
    height: 30px;
    white-space: nowrap;
  }
  .isOpen .title {
    margin-bottom: -6px;
  }
  .row {
    flex: none;
    gap: 6px;
  }
  b {
    font-weight: 600;
  }
  .place {
    flex-wrap: wrap;
    gap: 0 6px;
    padding-block: 3px;
  }
  .place span {
    flex-basis: auto;
    white-space: nowrap;
  }
  .place .link {
    margin-left: auto;
  }
  .actions {
    display: flex;
    flex-wrap: wrap;
    gap: 6px;
    padding-bottom: 3px;
  }
  .actions .button {
    max-width: 100%;
    height: 24px;
    margin-bottom: 6px;
    padding: 0 8px;
  }
</style>
