// The page's data, which lies in it as compressed JSON.

const packs = document.querySelectorAll('script[type="application/octet-stream"]');

export function unpack(number) {
  const text = atob(packs[number].textContent);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return new Response(new Response(bytes).body.pipeThrough(new DecompressionStream("deflate"))).json();
}
