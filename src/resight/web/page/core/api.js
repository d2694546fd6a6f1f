// Requests to the server. A refusal becomes an Error whose message can be shown as it is.

const token = new URLSearchParams(location.search).get("token");
const withToken = (path, parameters) => `${path}?${new URLSearchParams({ ...parameters, token })}`;

export const itemPath = (item) => `/api/items/${encodeURIComponent(item)}`;
export const cropAddress = (item, number = 0) => withToken(`${itemPath(item)}/crop`, { number });
export const pictureAddress = ({ picture, box }) =>
  withToken(`/api/pictures/${encodeURIComponent(picture)}`, box && { box });

export async function request(path, options = {}) {
  const headers = { ...options.headers, Authorization: `Bearer ${token}` };
  const response = await fetch(path, { ...options, headers }).catch(() => {
    throw new Error(
      "The server does not answer. Start “resight serve” again, and open the link that it prints.",
    );
  });
  if (response.ok) return response;
  if (response.status === 422)
    throw new Error("This address is damaged. Open the link that “resight serve” printed.");
  const { detail } = await response.json().catch(() => ({}));
  throw new Error(detail ?? "The server failed. The terminal that runs “resight serve” shows why.");
}

// A list becomes a repeated parameter, and an empty value is left out.
export function encodeParameters(values) {
  const pairs = Object.entries(values).flatMap(([name, value]) =>
    [value]
      .flat()
      .filter(Boolean)
      .map((each) => [name, each]),
  );
  return new URLSearchParams(pairs).toString();
}

export const get = (path, parameters = {}) => request(`${path}?${encodeParameters(parameters)}`);
export const getJson = async (path, parameters) => (await get(path, parameters)).json();
export const post = (path, body) =>
  request(path, {
    method: "POST",
    body: JSON.stringify(body),
    headers: { "Content-Type": "application/json" },
  });
export const postJson = async (path, body) => (await post(path, body)).json();
