<!-- The sessions that a person may open, kept current. -->
<script lang="ts">
  import { answer, api } from '../api/client';
  import { Connection } from '../api/connection.svelte';
  import type { Person, Session } from '../api/types';
  import { titleOf } from '../debug/findings';
  import { resource } from '../lib/resource.svelte';
  import { ago } from '../lib/words';
  import Activity from '../ui/Activity.svelte';
  import Await from '../ui/Await.svelte';
  import Empty from '../ui/Empty.svelte';
  import Icon from '../ui/Icon.svelte';

  const { person }: { person: Person } = $props();
  const LANGUAGES = { cuda: 'CUDA', opencl: 'OpenCL', amp: 'C++ AMP' };
  let after = $state<number>();
  let search = $state('');
  const page = resource(() => answer(api.GET('/sessions', { params: { query: { after } } })));
  const connection = new Connection(undefined, ({ type }) => type !== 'job' && page.refresh());

  const kindsOf = ({ findings }: Session): Session['findings'] =>
    findings.filter(({ kind }, index) => findings.findIndex((own) => own.kind === kind) === index);
  const matches = (session: Session): boolean =>
    [session.name, session.kernel, session.owner, session.device, ...session.findings.map(titleOf)]
      .join('\n')
      .toLowerCase()
      .includes(search.toLowerCase());
</script>

<div class="row">
  <h1 class="grow">Sessions</h1>
  <Activity {connection} />
  <input type="search" aria-label="Search" placeholder="Search" bind:value={search} />
  {#if person.role !== 'viewer'}<a class="button primary" href="new"><Icon name="plus" size={13} />New session</a>{/if}
</div>

<Await of={page}>
  {#snippet children({ sessions, next })}
    {const shown = $derived(sessions.filter(matches))}
    <div class="card">
      {#if shown.length}
        <table>
          <thead>
            <tr><th>Session</th><th>Findings</th><th>Language</th><th>Ran on</th><th>Owner</th><th>Made</th></tr>
          </thead>
          <tbody>
            {#each shown as session (session.id)}
              <tr>
                <td>
                  <a class="mono" href="sessions/{session.id}">{session.name}</a>
                  <span class="muted">#{session.id}{session.parent ? `, fork of #${session.parent}` : ''}</span>
                </td>
                <td>
                  {#each kindsOf(session) as finding (finding.kind)}
                    <span class={['chip', finding.severity]}>
                      <Icon name={finding.severity} size={11} />{titleOf(finding)}
                    </span>
                  {:else}
                    <span class="muted">none found</span>
                  {/each}
                </td>
                <td>{LANGUAGES[session.language]}</td>
                <td>{session.device}</td>
                <td>
                  {session.owner} <span class="muted">{session.visibility === 'private' ? '(private)' : ''}</span>
                </td>
                <td class="muted">
                  <time datetime={session.created} title={session.created}>{ago(session.created)}</time>
                </td>
              </tr>
            {/each}
          </tbody>
        </table>
      {:else if sessions.length}
        <Empty title="No session on this page matches “{search}”" />
      {:else}
        <div class="first">
          <Empty title="No sessions yet">
            <p>
              <a href="new">Pick an example or drop a kernel</a>, or capture a whole program’s launches:
            </p>
            <pre>lanewise run app.cu</pre>
          </Empty>
        </div>
      {/if}
    </div>
    <div class="row">
      {#if after}<button class="button" onclick={() => (after = undefined)}>Newest</button>{/if}
      {#if next}<button class="button" onclick={() => (after = next)}>Older</button>{/if}
    </div>
  {/snippet}
</Await>

<style>
  tbody tr {
    position: relative;
  }
  tbody tr:hover {
    background: var(--panel);
  }
  td {
    padding-block: 9px;
  }
  td a {
    margin-right: 4px;
    color: var(--text);
    font-weight: 700;
    overflow-wrap: anywhere;
  }
  td a::after {
    content: '';
    position: absolute;
    inset: 0;
  }
  .chip {
    margin-right: 4px;
    vertical-align: middle;
  }
  .first {
    padding: 56px 0;
  }
  pre {
    display: inline-block;
    margin-top: 12px;
    padding: 6px 14px;
    border-radius: 6px;
    background: var(--hover);
    color: var(--text);
  }
</style>
